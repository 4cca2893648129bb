// Runs in the page of a rehearsal. It reports the text of DSH's failure card, or nothing if the interface appears.
const PATIENCE_MS = 25_000

/** @returns {string | null} null while the page is still loading */
function pageError() {
  const bootScreen = /** @type {HTMLElement | null} */ (document.querySelector('[data-dsh-boot]'))
  if (bootScreen?.innerText.includes('Failed to load plugins')) return bootScreen.innerText
  if (!bootScreen && document.querySelector('button, textarea, [contenteditable]')) return ''
  return performance.now() > PATIENCE_MS ? 'The page never finished loading.' : null
}

/** @type {string | null} */
let before = null
const timer = setInterval(() => {
  const error = pageError()
  // The card grows while plugins fail, and an interface can still crash as it is first drawn.
  if (error !== null && error === before) {
    clearInterval(timer)
    // The window is closed in case Closeout was killed, and so cannot end the browser.
    fetch('/closeout-probe', { method: 'POST', body: error }).finally(() => window.close())
  }
  before = error
}, 150)
