// Keeps the ops page up to date. The server draws everything; this only puts in the parts that have changed.
"use strict";

const EVERY_MS = 2000;
const PARTS = "header > [id], main > [id]";
// As the server sent each part: the page's own copy changes when the reader opens its details.
const sent = new Map([...document.querySelectorAll(PARTS)].map(part => [part.id, part.outerHTML]));

function replace(part) {
  const old = document.getElementById(part.id);
  const title = details => details.querySelector("summary").textContent.replace(/\d+/g, "");
  const before = [...old.querySelectorAll("details")];
  sent.set(part.id, part.outerHTML);
  for (const details of part.querySelectorAll("details")) {
    const index = before.findIndex(earlier => title(earlier) === title(details));
    if (index >= 0) details.open = before.splice(index, 1)[0].open;
  }
  old.replaceWith(part);
}

async function refresh() {
  const address = new URL(location.pathname, location.origin);
  address.searchParams.set("have", document.getElementById("updated").dataset.edition);
  const answer = await fetch(address, {signal: AbortSignal.timeout(15000)}).catch(() => {
    throw new Error("The worker does not answer.");
  });
  const text = await answer.text();
  if (!answer.ok) throw new Error(text.slice(0, 300));
  for (const part of new DOMParser().parseFromString(text, "text/html").querySelectorAll(PARTS)) {
    if (sent.get(part.id) !== part.outerHTML) replace(part);
  }
}

async function follow() {
  const stale = document.getElementById("stale");
  try {
    if (!document.hidden) {
      await refresh();
      stale.hidden = true;
    }
  } catch (error) {
    stale.textContent = `This page is out of date. ${error.message}`;
    stale.hidden = false;
  }
  setTimeout(follow, EVERY_MS);
}

setTimeout(follow, EVERY_MS);
