// This file makes the page that is shown equal to a fresh one. It keeps every element that is still there, and so the
// focus, the scroll positions and what is unfolded.

// actionOf describes what a control does. It is the same for two controls only if using them has the same effect.
// It reads attributes, because a field with the name "action" or "id" hides the form's property.
export function actionOf(control) {
  if (control.matches('a')) return control.getAttribute('href');
  if (control.matches('details')) return control.querySelector('summary')?.outerHTML ?? '';
  if (control.matches('summary')) return control.outerHTML;
  if (control.matches('form')) {
    const preset = [...control.querySelectorAll('[type=hidden]:not([name=once]), [checked]')];
    return JSON.stringify([control.getAttribute('action'), preset.map(field => [field.name, field.value])]);
  }
  const {form, name, value, textContent} = control;
  return JSON.stringify([form && actionOf(form), control.getAttribute('formaction'), name, value, textContent]);
}

const controls = 'a, button, form, details';

// identityOf tells an element from its siblings. A row or a card is known by its first control.
function identityOf(node) {
  if (!(node instanceof Element)) return '';
  const control = node.matches(controls) ? node : node.querySelector(controls);
  const name = node.getAttribute('id') ?? node.getAttribute('data-load') ?? (control && actionOf(control));
  return name ? `${node.nodeName} ${name}` : '';
}

// canBecome reports whether an element may be reused for another. A control never turns into a different one.
function canBecome(old, fresh) {
  const kindOf = e => [e.nodeName, e.classList[0], e.getAttribute('name'), e.getAttribute('data-take')].join();
  return old instanceof Element && !old.matches(controls) && kindOf(old) === kindOf(fresh);
}

function morphChildren(parent, freshParent) {
  const describe = node => ({node, identity: identityOf(node)});
  const left = [...parent.childNodes].map(describe), wanted = [...freshParent.childNodes].map(describe);
  const stays = new Set(wanted.map(child => child.identity).filter(Boolean));
  const findOld = ({node, identity}) => {
    if (!(node instanceof Element)) return left[0]?.node.nodeType === node.nodeType ? 0 : -1;
    const same = identity ? left.findIndex(old => old.identity === identity) : -1;
    if (same >= 0) return same;
    const first = left.findIndex(old => stays.has(old.identity) || canBecome(old.node, node));
    return first >= 0 && stays.has(left[first].identity) ? -1 : first;
  };
  for (const child of wanted) {
    const index = findOld(child);
    if (index < 0) {
      parent.insertBefore(child.node, left[0]?.node ?? null);
      continue;
    }
    for (const gone of left.splice(0, index)) gone.node.remove();
    morph(left.shift().node, child.node);
  }
  for (const gone of left) gone.node.remove();
}

// morph makes old equal to fresh, from which it takes the nodes that it needs.
export function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  // A filter holds only what the operator has typed. The field "once" must be the same for both halves of a double click.
  if (old.matches('form:not([method=post]), [name=once], noscript')) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === 'open' || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  // A slow part is not in the fresh page.
  if (!old.hasAttribute('data-load')) morphChildren(old, fresh);
}
