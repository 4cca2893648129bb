// Has the desktop app ask before it quits.

import { randomUUID } from 'node:crypto'

const DESKTOP_MS = 1500 // the desktop app itself waits 2 s for its answer

/** @typedef {(message: object) => void} Notify */

/**
 * Before it quits, the desktop app asks its host whether tasks are active, and if so asks the user.
 * This turns DSH's own "no" into a "yes" when the tray finds something at stake. It never answers by itself.
 * @param {Notify} notify
 * @param {() => boolean} wanted
 */
export function desktopGuard(notify, wanted) {
  const original = process.send
  /** @type {Map<unknown, Promise<boolean>>} whether the quit may go on, by the id of the app's question */
  const checks = new Map()
  /** @type {Map<unknown, (proceed: boolean) => void>} */
  const waiting = new Map()
  let askedAt = -Infinity

  function onQuestion(/** @type {any} */ message) {
    // An update skips the question. It is never held, but the user should see what is at stake.
    const isUpdate = message?.type === 'update-tasks' && message.action === 'inspect'
    if (isUpdate && wanted()) notify({ event: 'desktop-question', id: randomUUID(), at: Date.now() })
    if (message?.type !== 'quit-inspection') return
    askedAt = performance.now()
    if (!wanted()) return
    const id = randomUUID()
    const check = new Promise(resolve => {
      waiting.set(id, resolve)
      setTimeout(resolve, DESKTOP_MS, true).unref()
    })
    check.then(() => waiting.delete(id))
    checks.set(message.requestId, check)
    notify({ event: 'desktop-question', id, at: Date.now() })
  }

  function send(/** @type {any} */ message, /** @type {any[]} */ ...rest) {
    const passOn = (/** @type {unknown} */ answer) => Reflect.apply(/** @type {Function} */ (original), process, [answer, ...rest])
    const check = message?.type === 'quit-inspection' && checks.get(message.requestId)
    if (!check) return passOn(message)
    checks.delete(message.requestId)
    if (message.activeTasks !== false) return passOn(message)
    check.then(proceed => process.connected && passOn(proceed ? message : { ...message, activeTasks: true })).catch(() => {})
    return true
  }

  if (original) {
    process.prependListener('message', onQuestion)
    process.send = send
  }
  return {
    isBeingAsked: () => performance.now() - askedAt < 2000,
    answer: (/** @type {unknown} */ id, /** @type {boolean} */ proceed) => waiting.get(id)?.(proceed),
    release() {
      for (const resolve of waiting.values()) resolve(true)
    },
    dispose() {
      process.off('message', onQuestion)
      if (process.send === send) process.send = original
    },
  }
}
