// This file fetches pages, and what a page leaves for later: its slow parts, and the rest of a long search.

export const zone = Intl.DateTimeFormat().resolvedOptions().timeZone ?? '';

// A Failure has a sentence for the operator as its message.
export class Failure extends Error {}
export const signedOut = 'You are signed out.';

export async function fetchPage(url, headers, signal) {
  let response, text;
  try {
    response = await fetch(url, {headers, signal});
    text = await response.text();
  } catch {
    throw new Failure(navigator.onLine ? 'The gateway does not answer.' : 'You are offline.');
  }
  if (response.status === 401 || new URL(response.url).pathname === '/sign-in') throw new Failure(signedOut);
  if (!response.ok) throw new Failure(`The gateway answers with error ${response.status}.`);
  const page = new DOMParser().parseFromString(text, 'text/html');
  // A proxy may answer with a page of its own.
  if (!page.getElementById('content')) throw new Failure('The gateway does not answer.');
  return page;
}

// fetchPart returns what belongs in a place that has data-load, or null if the other page has no such part.
export async function fetchPart(place) {
  const url = new URL(place.dataset.load, location.href);
  if ('zone' in place.dataset) url.searchParams.set('tz', zone);
  const part = (await fetchPage(url, {'Postern-Part': 'true'})).querySelector(place.dataset.take);
  part?.querySelector('#more')?.removeAttribute('id');
  part?.removeAttribute('id');
  return part;
}

// unfinishedSearch returns the link that continues a page's search, unless the page has a screenful of rows.
export function unfinishedSearch(page) {
  return page.getElementById('rows')?.children.length < 50 ? page.querySelector('#more [data-continue]') : null;
}

// addRows continues the list of a page with the rows of another, and takes over its end.
function addRows(page, rows, other) {
  const list = page.getElementById('rows'), table = list.closest('table');
  list.append(...rows.map(row => row.cloneNode(true)));
  table.hidden = list.children.length === 0;
  const remark = other.getElementById(table.hidden ? 'none' : 'gaps');
  if (remark) table.after(Object.assign(remark.cloneNode(true), {hidden: false}));
  page.getElementById('more').replaceWith(other.getElementById('more').cloneNode(true));
}

// searchOn continues a page's search for up to a minute.
export async function searchOn(page) {
  const deadline = Date.now() + 60_000, headers = {'Postern-Part': 'true', 'Postern-Continues': 'true'};
  while (unfinishedSearch(page) && Date.now() < deadline) {
    const next = await fetchPage(unfinishedSearch(page).getAttribute('href'), headers, AbortSignal.timeout(30_000));
    addRows(page, [...next.getElementById('rows').children], next);
  }
}

// keepOlderRows completes a fresh page, whose search has covered only the newest rows, with the rows that are shown.
export function keepOlderRows(fresh) {
  const rowsOf = page => [...page.getElementById('rows').children];
  const linkOf = row => row.querySelector('a').getAttribute('href');
  const found = new Set(rowsOf(fresh).map(linkOf));
  addRows(fresh, rowsOf(document).filter(row => !found.has(linkOf(row))), document);
}
