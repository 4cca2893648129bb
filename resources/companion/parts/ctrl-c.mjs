// Holds a Ctrl+C until the tray has answered.

import { randomUUID } from 'node:crypto'

const SILENCE_MS = 3000 // the longest that it waits for a sign of life from the tray
const ECHO_MS = 100 // npm relays a Ctrl+C that the terminal has already delivered

/** @typedef {(message: object) => void} Notify */

/** One line in DSH's terminal. @param {unknown} text */
function say(text) {
  if (typeof text === 'string') process.stderr.write(`\n${text.replace(/\p{Cc}/gu, ' ').slice(0, 300)}\n`, () => {})
}

/**
 * Stands in front of DSH's own Ctrl+C listeners, so that a quit can wait for the tray.
 * @param {Notify} notify
 * @param {number} holdMs
 */
export function quitGuard(notify, holdMs) {
  /** @type {Function[] | null} */
  let displaced = null
  /** @type {{ id: string, limit: NodeJS.Timeout, silence: NodeJS.Timeout, explained: boolean } | null} */
  let held = null
  let leaving = false
  let lastAt = -Infinity

  function release() {
    if (!held) return
    clearTimeout(held.limit)
    clearTimeout(held.silence)
    notify({ event: 'quit-released', id: held.id })
    held = null
  }

  function leave() {
    release()
    leaving = true
    for (const listener of displaced ?? []) listener.call(process, 'SIGINT')
  }

  function onInterrupt() {
    if (performance.now() - lastAt < ECHO_MS) return
    lastAt = performance.now()
    if (held || leaving) return leave()
    const [limit, silence] = [setTimeout(leave, holdMs), setTimeout(leave, SILENCE_MS)]
    held = { id: randomUUID(), limit, silence, explained: false }
    notify({ event: 'quit-held', id: held.id, holdMs })
  }

  // DSH has no listener for a closed terminal, so it would die at once and orphan its jobs.
  function onHangup() {
    if (leaving) return
    release()
    leaving = true
    if (!process.emit('SIGTERM')) process.exit(129)
  }

  return {
    // Listeners are added before others are removed: a signal that finds none kills the process.
    engage() {
      if (displaced || process.listenerCount('SIGINT') === 0) return
      displaced = process.listeners('SIGINT')
      process.on('SIGINT', onInterrupt).on('SIGHUP', onHangup)
      for (const listener of displaced) process.off('SIGINT', /** @type {() => void} */ (listener))
    },
    withdraw() {
      if (held) leave()
      if (!displaced || leaving) return // on the way out, echoes must still be absorbed
      for (const listener of displaced) process.on('SIGINT', /** @type {() => void} */ (listener))
      process.off('SIGINT', onInterrupt).off('SIGHUP', onHangup)
      displaced = null
    },
    /** @param {unknown} id @param {unknown} why @param {unknown} isAttended */
    keep(id, why, isAttended) {
      if (!held || held.id !== id) return
      held.silence.refresh()
      if (isAttended) held.limit.refresh()
      if (typeof why !== 'string' || held.explained) return
      held.explained = true
      say(why)
    },
    /** @param {unknown} id @param {boolean} proceed @param {unknown} why */
    answer(id, proceed, why) {
      if (held?.id !== id) return
      if (proceed) return leave()
      release()
      say(why)
    },
  }
}
