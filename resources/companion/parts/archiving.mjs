// Holds the archiving of a session until the tray has checked it.

import { randomUUID } from 'node:crypto'

const ARCHIVE_MS = 5000

/** @typedef {any} Context DSH's plugin context, which differs between releases. */
/** @typedef {(message: object) => void} Notify */

/**
 * Lets the tray check a session before DSH archives it.
 * @param {Context} ctx
 * @param {Notify} notify
 * @param {() => boolean} wanted
 */
export function archiveGuard(ctx, notify, wanted) {
  /** @type {Map<unknown, (proceed: boolean) => void>} */
  const archives = new Map()
  const agreed = new Set()

  ctx.on('workspace/session-activity', async (/** @type {any} */ request, /** @type {() => any} */ next) => {
    const activity = await next()
    if (!wanted() || agreed.has(request.sessionId)) return activity
    const id = randomUUID()
    const proceed = await new Promise(resolve => {
      archives.set(id, resolve)
      setTimeout(resolve, ARCHIVE_MS, true).unref()
      notify({ event: 'archive-intent', id, session: request.sessionId })
    })
    archives.delete(id)
    return proceed ? activity : [...activity, { kind: 'closeout', items: [{ id: request.sessionId }] }]
  })

  return {
    answer: (/** @type {unknown} */ id, /** @type {boolean} */ proceed) => archives.get(id)?.(proceed),
    /** The user has asked for this in Closeout, so it is not checked again. @param {any} request */
    async archive({ session }) {
      const registry = ctx.get('workspaceRegistry')
      if (!registry?.archiveSession) return 'unsupported'
      agreed.add(session)
      await registry.archiveSession(session).finally(() => agreed.delete(session))
    },
  }
}
