// This file refreshes a page as a whole, from one response. Whenever the page is not current, it says so, and why.
import {actionOf, morph} from './morph.js';
import {Failure, fetchPage, fetchPart, keepOlderRows, searchOn, signedOut, unfinishedSearch} from './parts.js';

const here = location.pathname + location.search;
const pace = Number(document.getElementById('content').dataset.pace);
const sleep = ms => new Promise(wake => setTimeout(wake, ms));
// restAfter leaves the gateway alone for nine tenths of the time, however large its store is.
const restAfter = start => 9 * (Date.now() - start);

// A stamp has the time of a page's data as the gateway wrote it, and by the browser's clock.
const stampOf = page => ({made: page.getElementById('content').dataset.made, at: Date.now()});
let pageStamp = stampOf(document), searchStamp = pageStamp;
// obstacle says why the last refresh did not happen.
let obstacle = '';

function describeAge() {
  const isOld = (stamp, limit) => Date.now() - stamp.at > limit, from = `This page is from ${pageStamp.made}.`;
  if (obstacle) return `${from} ${obstacle}`;
  if (!pace) return isOld(pageStamp, 30_000) ? `${from} It does not refresh by itself.` : '';
  if (isOld(pageStamp, pace + 8000)) return `${from} It is waiting for newer data.`;
  if (isOld(searchStamp, pace + 8000)) return `New rows still appear. The older rows are from ${searchStamp.made}.`;
  return '';
}

function showAge() {
  const age = document.getElementById('age'), [sentence, link] = age.children, text = describeAge();
  if (sentence.textContent === text) return;
  age.hidden = !text;
  sentence.textContent = text;
  link.textContent = obstacle === signedOut ? 'Sign in again' : 'Reload';
  link.href = obstacle === signedOut ? `/sign-in?next=${encodeURIComponent(here)}` : here;
}

const formInUse = 'Refreshing is paused while a form is in use.';
let isSending = false, pointer = null;
addEventListener('submit', event => isSending ||= event.target.matches('[method=post]'));
for (const type of ['pointerover', 'pointermove']) {
  addEventListener(type, event => pointer = event.pointerType === 'touch' ? null : event);
}
document.documentElement.addEventListener('pointerleave', () => pointer = null);

function isInUse(form) {
  const blank = form.cloneNode(true), valuesOf = f => String(new URLSearchParams(new FormData(f)));
  HTMLFormElement.prototype.reset.call(blank);
  const hasCursor = form.contains(document.activeElement) && document.activeElement.matches('input, select, textarea');
  return hasCursor || valuesOf(form) !== valuesOf(blank);
}

// checkIdle throws if someone is working with the page.
function checkIdle() {
  const forms = [...document.querySelectorAll('form[method=post]')], selection = getSelection();
  if (isSending || document.querySelector('.refused') || forms.some(isInUse)) throw new Failure(formInUse);
  if (!selection.isCollapsed && String(selection)) throw new Failure('Refreshing is paused while text is selected.');
}

function actionAtPointer(selector) {
  const control = pointer && document.elementFromPoint(pointer.clientX, pointer.clientY)?.closest(selector);
  return control ? actionOf(control) : '';
}

// twinOf finds a control that does the same as another.
function twinOf(control, root) {
  return [...root.querySelectorAll(control.localName)].find(other => actionOf(other) === actionOf(control));
}

// update makes a part of the page equal to a fresh copy. It throws if that would disturb the operator.
function update(part, fresh) {
  checkIdle();
  const focused = part.contains(document.activeElement) ? document.activeElement.closest('a, button, summary') : null;
  const aboutToConfirm = part.querySelectorAll('button:focus, details[open] > summary:not([hidden]) ~ form[method=post]');
  if ([...aboutToConfirm].some(control => !twinOf(control, fresh))) throw new Failure(formInUse);

  // Only the new layout shows what ends up under the pointer. The browser paints nothing before it is taken back.
  const aimedAt = actionAtPointer('a, button, summary'), before = aimedAt && part.cloneNode(true);
  morph(part, fresh);
  const swappedIn = aimedAt && actionAtPointer('button, .button'), isSwapped = swappedIn && swappedIn !== aimedAt;
  if (isSwapped) morph(part, before);
  if (focused && !focused.isConnected) twinOf(focused, part)?.focus({preventScroll: true});
  if (isSwapped) throw new Failure('Refreshing is paused, because the button under the pointer would change.');
}

// loads has, for each place with a slow part, the address that was last asked, and when to ask it again.
const loads = new WeakMap();

async function loadParts() {
  for (const place of document.querySelectorAll('[data-load]')) {
    const last = loads.get(place), url = place.dataset.load, start = Date.now();
    if (last && (start < last.busyUntil || last.url === url && start < last.dueAt)) continue;
    const load = {url, busyUntil: Infinity, dueAt: 0, isShown: last?.isShown};
    loads.set(place, load);
    try {
      const part = await fetchPart(place);
      if (load.isShown) checkIdle();
      if (load.isShown && part) update(place.firstElementChild, part);
      else if (load.isShown || part) place.replaceChildren(...part ? [part] : []);
      load.isShown = Boolean(part);
      load.dueAt = Date.now() + Number(place.dataset.again ?? 15_000);
    } catch (error) {
      if (!(error instanceof Failure)) throw error; // After a failure, the next refresh tries again.
    }
    load.busyUntil = Date.now() + restAfter(start);
  }
}

// A long search is repeated less often than the page is refreshed.
let searchDueAt = 0;

async function finishSearch(page) {
  const start = Date.now();
  await searchOn(page);
  searchDueAt = Date.now() + restAfter(start);
}

// refresh returns how long the gateway should be left alone.
async function refresh() {
  checkIdle();
  const start = Date.now();
  const fresh = await fetchPage(location.href, {'Postern-Refresh': 'true'}, AbortSignal.timeout(20_000));
  const stamp = stampOf(fresh), rest = Math.min(restAfter(start), 30_000);
  if (unfinishedSearch(fresh) && Date.now() >= searchDueAt) await finishSearch(fresh);
  const isComplete = !unfinishedSearch(fresh);
  if (!isComplete) keepOlderRows(fresh);

  update(document.getElementById('content'), fresh.getElementById('content'));
  morph(document.querySelector('header'), fresh.querySelector('header'));
  pageStamp = {...stamp, at: Date.now()};
  if (isComplete) searchStamp = pageStamp;
  return rest;
}

// attempt runs a step, and shows why it has failed.
async function attempt(step) {
  try {
    const result = await step();
    obstacle = '';
    return result;
  } catch (error) {
    obstacle = error instanceof Failure ? error.message : 'It could not be refreshed.';
    if (!(error instanceof Failure)) reportError(error);
  } finally {
    showAge();
  }
}

export async function keepCurrent() {
  setInterval(showAge, 500);
  loadParts();
  await attempt(() => finishSearch(document));
  for (let rest = 0; pace;) {
    const dueAt = Date.now() + Math.max(pace, rest);
    while (document.hidden || Date.now() < dueAt) await sleep(100);
    rest = await attempt(refresh) ?? 0;
    if (!obstacle) loadParts();
  }
}
