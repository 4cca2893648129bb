// Loaded only into a rehearsal, to tell what DSH's own output does not.

import { randomUUID } from 'node:crypto'
import { readFileSync, realpathSync, rmSync } from 'node:fs'
import { createRequire } from 'node:module'
import { Server } from 'node:net'
import { pathToFileURL } from 'node:url'
import { method, NotTried, playTurn, readBack, reopen, standIn } from './turn.mjs'

const LOADING = 1 // the state of a plugin whose apply() has not returned
const FAILED = 3
const WITHOUT_LOADER_MS = 5000 // how long plugins get to load, where DSH cannot be asked
const REPORT_PATH = '/closeout-probe'
const say = (/** @type {string} */ line) => process.stderr.write(`\ncloseout-probe ${line}\n`)
const report = (/** @type {string} */ topic, /** @type {unknown} */ value) => say(`report ${JSON.stringify({ [topic]: value })}`)
let hasConversation = false // Once a real one is loaded, an error may quote it.
const describe = (/** @type {any} */ error) => hasConversation ? 'Error' : `${error?.name ?? 'Error'}: ${error?.message ?? error}`.slice(0, 4000)

/** Nothing may escape from the probe: DSH exits on any error that nobody handles. @param {() => unknown} work */
const quietly = work => Promise.resolve().then(work).catch(() => undefined)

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

/** Reports each part of a plugin that throws, also one that was only started later. DSH prints nothing about those. @param {any} ctx */
function watchFailures(ctx) {
  const reported = new WeakSet()
  const scan = () => {
    const fibers = [...ctx.registry.values()].flatMap(runtime => [...runtime.fibers])
    for (const fiber of fibers.filter(fiber => fiber.state === FAILED && !reported.has(fiber))) {
      reported.add(fiber)
      const { id, name } = fiber.entry?.options ?? {}
      fiber.await().catch((/** @type {unknown} */ error) => report('failed', { row: String(id), name: String(name), error: describe(error) }))
    }
  }
  const timer = setInterval(() => Promise.resolve().then(scan).catch(() => clearInterval(timer)), 100).unref()
}

/** Creates a session as the page would. That asks no model. @param {any} ctx */
async function createSession(ctx) {
  const request = { cwd: process.cwd() }
  const controller = ctx.get('sessionController')
  if (controller) return (await method(controller, 'create')(request, new AbortController().signal)).sessionId
  const early = ctx.get('apiProxy') // before 0.1.5
  if (!early) throw new Error('the service that creates sessions did not start')
  const { result } = await early.sessions.create({ rpcId: randomUUID(), payload: request })
  if (!result.ok) throw new Error(result.error?.message)
}

/** @param {any} ctx */
async function reportPresets(ctx) {
  /** @type {{ id: string, broken?: string }[]} */
  const presets = await ctx.get('agentPresets').list()
  report('presets', Object.fromEntries(presets.map(({ id, broken }) => [id, String(broken ?? '')])))
}

/** Adds a script to the page that tells how it loaded, and reports the address at which a browser gets in. @param {any} ctx */
function watchPage(ctx) {
  const server = ctx.get('webServer')
  const handler = async (/** @type {any} */ request, /** @type {any} */ response) => {
    let text = ''
    for await (const chunk of request.setEncoding('utf8')) text += chunk
    report('page', text.slice(0, 20_000))
    response.end()
  }
  server.register({ kind: 'exact', path: REPORT_PATH, auth: 'anonymous', handler })
  const script = readFileSync(new URL('./page.mjs', import.meta.url), 'utf8')
  server.tapIndex((/** @type {string} */ html) => `${html}<script type="module">${script}</script>`)
  const origin = `http://127.0.0.1:${server.port}`
  /** @type {{ url: string, openUrl?: string, open?: boolean }[]} */
  const entries = []
  ctx.emit(server, 'webserver/entry-url', origin, entries)
  const entry = entries.find(({ open }) => open)
  return entry?.openUrl ?? entry?.url ?? ctx.get('connection')?.authenticatedUrl?.(origin) ?? origin
}

/** Reports one use of DSH, and returns whether it worked. @param {string} name @param {() => unknown} use */
async function attempt(name, use) {
  try {
    await use()
    report('use', { name, error: '' })
    return true
  } catch (error) {
    if (!(error instanceof NotTried)) report('use', { name, error: describe(error) })
    return false
  }
}

/** @param {any} ctx */
async function converse(ctx) {
  let id = ''
  const create = async () => {
    id = await createSession(ctx)
  }
  if (!(await attempt('session', create))) return
  if (!(await attempt('turn', () => playTurn(ctx, id)))) return
  if (!(await attempt('history', () => readBack(ctx, id)))) return
  const earlier = process.env.CLOSEOUT_SESSION
  if (!earlier) return
  say('reopening')
  hasConversation = true
  await attempt('earlier', () => reopen(ctx, earlier))
}

/** @param {any} ctx */
async function tryToWork(ctx) {
  say(`ready ${(await toolsWork(ctx).catch(() => true)) ? 'tools' : 'no-tools'}`)
  if (!process.env.CLOSEOUT_HAS_PAGE) return
  report('login', (await quietly(() => watchPage(ctx))) ?? '')
  await quietly(() => reportPresets(ctx))
  await converse(ctx)
  await quietly(() => report('providers', ctx.get('llm').listProviders().map((/** @type {any} */ { id }) => String(id))))
  report('done', true)
}

/** @param {any} ctx */
function loaded(ctx) {
  try {
    return ctx.get('loader').await()
  } catch {
    return new Promise(resolve => setTimeout(resolve, WITHOUT_LOADER_MS))
  }
}

/** @param {any} ctx */
function sayWhatIsLoading(ctx) {
  const loading = [...ctx.get('loader').entries()].filter(entry => entry.fiber?.state === LOADING)
  say(`loading ${loading.map(entry => entry.options.id).join(' ')}`)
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
    quietly(() => sayWhatIsLoading(ctx))
  }, 1000).unref()
  quietly(() => standIn(ctx))
  watchFailures(ctx)
  quietly(() => loaded(ctx).then(() => tryToWork(ctx)))
}
