// This is loaded before the page is shown, so that it sees the very first click.
'use strict';

// On a fast link, the second half of a double click lands on the next page, where it could press another button.
// The server makes sure that one form is carried out only once.
document.addEventListener('click', event => {
  if (event.detail > 1 && event.target.closest('button')?.form?.getAttribute('method') === 'post') event.preventDefault();
}, true);

// After Back, a browser fills a filter with what was typed last, although the rows belong to the address.
document.addEventListener('DOMContentLoaded', () => {
  for (const form of document.querySelectorAll('form:not([method=post])')) form.setAttribute('autocomplete', 'off');
});

// It may also bring the whole page back from its memory, with old rows and with forms that have been sent.
addEventListener('pageshow', event => {
  if (event.persisted) location.reload();
});
