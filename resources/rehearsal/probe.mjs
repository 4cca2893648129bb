// Loaded only into a rehearsal, to tell what DSH's own output does not.

import { realpathSync, rmSync } from 'node:fs'
import { createRequire } from 'node:module'
import { Server } from 'node:net'
import { pathToFileURL } from 'node:url'

const LOADING = 1 // the state of a plugin whose apply() has not returned
const say = (/** @type {string} */ line) => process.stderr.write(`\ncloseout-probe ${line}\n`)

// The running DSH would have given its ports up by the next start, so here any free one stands in for them.
const held = JSON.parse(process.env.CLOSEOUT_HELD_PORTS ?? '[]')
const listen = Server.prototype.listen
Server.prototype.listen = function (/** @type {any} */ where, /** @type {any[]} */ ...rest) {
  const free = held.includes(Number(where)) ? 0 : held.includes(Number(where?.port)) ? { ...where, port: 0 } : where
  return Reflect.apply(listen, this, [free, ...rest])
}

/** Tools work only if the mounted service comes from the same copy of the package as the agent loop. @param {any} ctx */
async function toolsWork(ctx) {
  const entry = /** @type {any} */ (process).pkg?.entrypoint ?? realpathSync(process.argv[1])
  const own = await import(pathToFileURL(createRequire(entry).resolve('@deepseek-ai/dsh-tools')).href)
  return !own.TOOL_RUNTIME_SCHEDULER || Boolean(ctx.get('tools')?.[own.TOOL_RUNTIME_SCHEDULER])
}

/** @param {any} ctx */
export function apply(ctx) {
  const closeout = Number(process.env.CLOSEOUT_REHEARSAL)
  setInterval(() => {
    try {
      process.kill(closeout, 0)
    } catch {
      // Closeout was killed, and nobody else would end this or remove the copy.
      process.once('exit', () => rmSync(new URL('./home', import.meta.url), { recursive: true, force: true }))
      process.exit(1)
    }
    const loading = [...(ctx.root.get('loader')?.entries() ?? [])].filter(entry => entry.fiber?.state === LOADING)
    say(`loading ${loading.map(entry => entry.options.id).join(' ')}`)
  }, 1000).unref()

  ctx
    .get('loader')
    .await()
    .then(async () => say(`ready ${(await toolsWork(ctx).catch(() => true)) ? 'tools' : 'no-tools'}`))
    .catch(() => {})
}
