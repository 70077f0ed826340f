import html
import json
import os
import re
import shutil
import subprocess

from mobtree_stream.report import render_report
from tests.report.made_up import SUMMARY, audit_of, weekly_releases

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
# The report allows no script, so the page around its frames does the measuring.
MEASURE = """<pre></pre><script>onload = () => document.querySelector("pre").textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => {
    page.querySelectorAll("details").forEach(details => details.open = true);
    const box = selector => page.querySelector(selector).getBoundingClientRect();
    return {
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      verdict: page.querySelector("#verdict").innerText,
      treeOffset: box(".tree svg").height - box(".tree ol").height,
      heatWidth: box("article svg").width,
    };
  }))</script>"""


def test_the_report_lays_out_on_a_phone_and_on_a_desktop(tmp_path):
    audits = [audit_of(("not_assessed", "leak")[day % 2], day) for day in range(400)]
    report = html.escape(render_report("a_long_name" * 20, SUMMARY, weekly_releases(50), audits))
    page = tmp_path / "frames.html"
    frames = "".join(f'<iframe width="{width}" srcdoc="{report}"></iframe>' for width in (360, 1280))
    page.write_text(f'<meta charset="utf-8">{frames}{MEASURE}', encoding="utf-8")
    command = [CHROMIUM, *FLAGS, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout
    narrow, wide = json.loads(re.search(r"<pre>(.*?)</pre>", dom)[1])
    for layout in (narrow, wide):
        assert layout["overflow"] == 0
        assert "would leak" in layout["verdict"]
        assert abs(layout["treeOffset"]) < 1
        assert layout["heatWidth"] > 200
