/**
 * The page's script. It replaces only the `data-live` elements, which preserves the search text and the collapsed
 * cards.
 */
export const SCRIPT = `
const search = document.getElementById('search');
const toggled = new Map();
function updateCards() {
  const query = search.value.trim().toLowerCase();
  const cards = [...document.querySelectorAll('.service')];
  const matches = cards.filter((card) => card.dataset.name.toLowerCase().includes(query));
  for (const card of cards) {
    card.hidden = !matches.includes(card);
    card.open = toggled.get(card.dataset.name) ?? (card.open || matches.length <= 5 && !card.hidden);
  }
  document.getElementById('not-found').hidden = matches.length > 0 || cards.length === 0;
}
const getProblemKeys = (part) => [...part.querySelectorAll('[data-key]')].map(({ dataset }) => dataset.key).join();
async function refreshPage() {
  const offlineBanner = document.getElementById('offline');
  try {
    if (document.hidden) return;
    const response = await fetch(location.href, { signal: AbortSignal.timeout(5000) });
    if (!response.ok) throw new Error();
    const newPage = new DOMParser().parseFromString(await response.text(), 'text/html');
    const selection = getSelection();
    const focused = document.activeElement.closest('.service')?.dataset.name;
    let isPaused = false;
    for (const part of document.querySelectorAll('[data-live]')) {
      const newPart = newPage.getElementById(part.id);
      // Replacing a part clears a selection in it, so a selected part is replaced only if its problems have changed.
      const isSelected = !selection.isCollapsed && selection.containsNode(part, true);
      if (isSelected && getProblemKeys(part) === getProblemKeys(newPart)) isPaused = true;
      else part.replaceWith(newPart);
    }
    document.getElementById('paused').hidden = !isPaused;
    document.title = newPage.title;
    offlineBanner.hidden = true;
    updateCards();
    const card = [...document.querySelectorAll('.service')].find(({ dataset }) => dataset.name === focused);
    card?.querySelector('summary').focus({ preventScroll: true });
  } catch {
    offlineBanner.hidden = false;
    document.title = 'toolsieve: no response';
  } finally {
    setTimeout(refreshPage, 5000);
  }
}
addEventListener('click', ({ target }) => {
  const card = target.closest('summary')?.parentElement;
  if (card) toggled.set(card.dataset.name, !card.open);
});
search.hidden = false;
search.addEventListener('input', updateCards);
setTimeout(refreshPage, 5000);
`;
