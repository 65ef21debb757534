// Every page works without this. It fetches the console's own pages and moves
// parts of them into the one shown, so it never builds markup from text.
'use strict';

async function fetchPage(url, headers) {
  const response = await fetch(url, {headers: {'Postern-Part': 'true', ...headers}});
  if (!response.ok || response.redirected) throw new Error(`answered ${response.status}`);
  return new DOMParser().parseFromString(await response.text(), 'text/html');
}

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone ?? '';
const sleep = ms => new Promise(wake => setTimeout(wake, ms));

// follow keeps a part of the page current, unless someone is using it.
async function follow(part) {
  const inUse = () => document.hidden || part.contains(document.activeElement) || !getSelection().isCollapsed;
  while (part.dataset.live) {
    await sleep(Number(part.dataset.live));
    if (inUse()) continue;
    const fresh = await fetchPage(location.href).then(page => page.getElementById(part.id), () => null);
    part.classList.toggle('outdated', !fresh);
    if (fresh && !inUse()) {
      // A slow part is not in the fresh page, and has its own pace.
      for (const slow of part.querySelectorAll('[data-again]')) fresh.querySelector(`#${slow.id}`)?.replaceWith(slow);
      part.replaceWith(fresh);
      part = fresh;
    }
  }
}

// searchOn continues a search that the page left unfinished, until it has a screenful of rows or a minute has passed.
async function searchOn() {
  const rows = document.getElementById('rows');
  const deadline = Date.now() + 60_000;
  for (let link; (link = document.querySelector('[data-continue]')) && rows.children.length < 50 && Date.now() < deadline;) {
    const page = await fetchPage(link.href, {'Postern-Continues': 'true'});
    rows.append(...page.getElementById('rows').children);
    const table = rows.closest('table'), none = page.getElementById('none');
    table.hidden = rows.children.length === 0;
    if (table.hidden && none) table.after(none);
    document.getElementById('more').replaceWith(page.getElementById('more'));
  }
}

// load fetches the slow parts of a page after the rest is shown.
async function load(places) {
  for (const place of places) {
    const url = new URL(place.dataset.load, location.href);
    if ('zone' in place.dataset) url.searchParams.set('tz', zone);
    const part = await fetchPage(url).then(page => page.querySelector(place.dataset.take), () => null);
    part?.querySelector('#more')?.removeAttribute('id');
    if (part) place.replaceChildren(part);
    part?.removeAttribute('id');
    if (place.dataset.again) {
      place.classList.toggle('outdated', !part);
      loadAgain(place);
    }
  }
}

async function loadAgain(place) {
  do await sleep(Number(place.dataset.again));
  while (document.hidden);
  load([place]);
}

document.addEventListener('keydown', event => {
  if (event.key === '/' && !event.ctrlKey && !event.metaKey && !event.target.matches('input, select, textarea')) {
    event.preventDefault();
    document.getElementById('find')?.select();
    document.getElementById('find')?.focus();
  }
});

document.querySelector('nav [aria-current=page]')?.scrollIntoView({block: 'nearest', inline: 'center'});
for (const field of document.querySelectorAll('input[data-zone]')) field.value ||= zone;
load(document.querySelectorAll('[data-load]'));
const live = document.querySelector('[data-live]');
if (live) follow(live);
else if (document.getElementById('rows')) searchOn();
