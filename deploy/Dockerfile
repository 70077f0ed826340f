# Build from the repository's root: docker build --file deploy/Dockerfile --tag mobtree .
FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY mobtree mobtree
COPY mobtree_stream mobtree_stream
COPY streams streams
RUN python3 -m venv /opt/mobtree
RUN /opt/mobtree/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/mobtree /opt/mobtree
# Only /tmp has to be writable. Numba keeps the code that it compiles there.
ENV PATH=/opt/mobtree/bin:$PATH HOME=/tmp NUMBA_CACHE_DIR=/tmp/numba PYTHONUNBUFFERED=1
WORKDIR /tmp
USER 10001:10001
ENTRYPOINT ["mobtree"]
CMD ["worker"]
