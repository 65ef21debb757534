// Every page works without the scripts. They fetch the console's own pages and move parts of them into the one shown,
// so they never build markup from text.
import {zone} from './parts.js';
import {keepCurrent} from './refresh.js';

document.addEventListener('keydown', event => {
  if (event.key === '/' && !event.ctrlKey && !event.metaKey && !event.target.matches('input, select, textarea')) {
    event.preventDefault();
    document.getElementById('find')?.select();
    document.getElementById('find')?.focus();
  }
});

document.querySelector('nav [aria-current=page]')?.scrollIntoView({block: 'nearest', inline: 'center'});
for (const field of document.querySelectorAll('input[data-zone]')) field.value ||= zone;
if (document.getElementById('age')) keepCurrent();
