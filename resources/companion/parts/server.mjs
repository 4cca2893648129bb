// Announces the host in <DSH_HOME>/closeout/hosts/<pid>.json, and speaks one JSON object per line on a local socket
// (a named pipe on Windows).

import { createHash, randomUUID } from 'node:crypto'
import { mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { archiveGuard } from './archiving.mjs'
import { commands } from './commands.mjs'
import { noteCrash, sweepCards } from './crashes.mjs'
import { quitGuard } from './ctrl-c.mjs'
import { desktopGuard } from './desktop.mjs'
import { watchMemory } from './memory.mjs'
import { pausing, recording } from './tool-calls.mjs'

const PROTOCOL = 1
const HOLD_MS = 60_000 // the longest that a quit waits for the user
const MAX_LINE = 65_536
const QUIT_CODES = [0, 129, 130, 143]

/** @typedef {any} Context DSH's plugin context, which differs between releases. */
/** @typedef {import('node:net').Socket} Socket */
/** @typedef {(message: object) => void} Notify */

/** @param {Context} ctx @param {{ holdMs?: number } | undefined} config */
export function start(ctx, config) {
  const token = randomUUID()
  /** @type {Map<Socket, unknown[]>} the clients that showed the token, each with what it guards */
  const clients = new Map()
  /** @type {WeakSet<Socket>} those that have also shown that they are outside the sandbox */
  const proven = new WeakSet()
  const send = (/** @type {Socket} */ socket, /** @type {object} */ message) =>
    socket.writable && socket.write(`${JSON.stringify(message)}\n`)
  const wanted = (/** @type {string} */ guard) => [...clients.values()].some(guards => guards.includes(guard))
  /** @type {Notify} */
  const notify = message => {
    for (const [socket, guards] of clients) if (guards.length > 0) send(socket, message)
  }
  const memory = watchMemory(ctx)
  const quit = quitGuard(notify, config?.holdMs ?? HOLD_MS)
  const desktop = desktopGuard(notify, () => wanted('desktop-answer'))
  // DSH also asks about each session's activity when the desktop app is about to quit.
  const archives = archiveGuard(ctx, notify, () => wanted('archive') && !desktop.isBeingAsked())
  const record = recording(ctx, notify, () => wanted('record'))
  function adjust() {
    if (!wanted('record')) record.release()
    if (!wanted('desktop-answer')) desktop.release()
    if (wanted('SIGINT')) quit.engage()
    else quit.withdraw()
  }

  /** @type {Record<string, (request: any, socket: Socket) => unknown>} */
  const operations = {
    ...commands(ctx, memory.stopJob),
    status: memory.status,
    archive: archives.archive,
    pause: pausing(ctx),
    guard({ guards }, socket) {
      clients.set(socket, [...guards])
      record.hear(null)
      adjust()
    },
    tool: ({ id, proceed }) => record.hear(id, proceed),
    keep: ({ id, why, attended }) => quit.keep(id, why, attended),
    answer({ id, proceed, why }) {
      quit.answer(id, proceed !== false, why)
      desktop.answer(id, proceed !== false)
      archives.answer(id, proceed !== false)
    },
    quit() {
      // A desktop app reports its host's exit as a crash.
      if (ctx.get('profileContext')?.name === 'desktop' || process.listenerCount('SIGTERM') === 0) return 'unsupported'
      setImmediate(() => process.emit('SIGTERM'))
    },
  }

  /** The file is named after the hash of the proof, so that whoever lists the folder learns nothing. @param {unknown} proof */
  function spendProof(proof) {
    try {
      rmSync(join(cards, `proof-${createHash('sha256').update(String(proof)).digest('hex')}`))
      return true
    } catch {
      return false
    }
  }

  // DSH exits on any unhandled rejection, so nothing may escape from here.
  async function handle(/** @type {Socket} */ socket, /** @type {string} */ line) {
    try {
      const request = JSON.parse(line)
      if (request.token !== token) return void socket.destroy()
      if (!clients.has(socket)) clients.set(socket, [])
      if (!Object.hasOwn(operations, request.op)) return void send(socket, { error: 'unknown-op' })
      if (request.op !== 'status' && !proven.has(socket)) {
        // A sandboxed agent can read the token, but cannot leave a file beside it.
        if (!spendProof(request.proof)) return void send(socket, { error: 'no-proof' })
        proven.add(socket)
      }
      send(socket, { result: (await operations[request.op](request, socket)) ?? 'done' })
    } catch {
      send(socket, { error: 'bad-request' })
    }
  }

  function serve(/** @type {Socket} */ socket) {
    let pending = ''
    socket.unref().setEncoding('utf8')
    socket.on('error', () => {})
    socket.on('close', () => clients.delete(socket) && adjust())
    socket.on('data', text => {
      const lines = (pending + text).split('\n')
      pending = lines.pop() ?? ''
      if (pending.length > MAX_LINE) socket.destroy()
      for (const line of lines) handle(socket, line)
    })
  }

  const cards = ctx.get('dshHomePath')('closeout', 'hosts')
  const startedAt = performance.timeOrigin // later than the process's own start, after a restart in place
  const card = join(cards, `${process.pid}.json`)
  mkdirSync(cards, { recursive: true, mode: 0o700 })
  sweepCards(cards)
  // In a private folder outside DSH's home, since a socket's path may not exceed about 100 bytes.
  const base = tmpdir().length < 70 ? tmpdir() : '/tmp'
  const folder = process.platform === 'win32' ? null : mkdtempSync(join(base, 'closeout-'))
  const address = folder ? join(folder, 'host.sock') : `\\\\.\\pipe\\closeout-${randomUUID()}`
  const content = { protocol: PROTOCOL, pid: process.pid, address, token, startedAt }
  writeFileSync(`${card}.tmp`, JSON.stringify(content), { mode: 0o600 })
  const server = createServer(serve).unref()
  server.on('error', () => {}).listen(address)
  renameSync(`${card}.tmp`, card)

  const onExit = (/** @type {number} */ code) => {
    try {
      if (!QUIT_CODES.includes(code)) noteCrash(cards, process.pid, startedAt, code)
      rmSync(card, { force: true })
    } catch {}
  }
  process.once('exit', onExit)

  return () => {
    // DSH takes its plugins down before it exits, after a crash too.
    setTimeout(() => process.off('exit', onExit), 10_000).unref()
    desktop.release()
    desktop.dispose()
    record.release()
    quit.withdraw()
    for (const socket of clients.keys()) socket.end()
    server.close()
    for (const path of [card, folder]) if (path) rmSync(path, { recursive: true, force: true })
  }
}
