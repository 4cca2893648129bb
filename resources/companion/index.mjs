// Closeout's companion inside a DSH host. It announces itself in <DSH_HOME>/closeout/hosts/<pid>.json
// and speaks one JSON object per line on a local socket (a named pipe on Windows).
//
// It is one file, so that it is either there or not. It touches no signal unless a tray is connected,
// and every doubt resolves to "let DSH go on". Only ids, kinds, counts and jobs' descriptions
// leave the host, and for a tool call that can write, its command and paths.

import { createHash, randomUUID } from 'node:crypto'
import { mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

export const name = 'closeout-companion'

const PROTOCOL = 1
const REVISION = 3
const HOLD_MS = 60_000 // the longest that a quit waits for the user
const SILENCE_MS = 3000 // the longest that it waits for a sign of life from the tray
const ARCHIVE_MS = 5000
const DESKTOP_MS = 1500 // the desktop app itself waits 2 s for its answer
const LINK_MS = 120_000
const ECHO_MS = 100 // npm relays a Ctrl+C that the terminal has already delivered
const MAX_LINE = 65_536
const PAUSE_MS = 15_000 // the longest wait for running tools, and then the longest that new ones are held
const CRASHES_KEPT = 10
const QUIT_CODES = [0, 129, 130, 143]
const RECORD_MS = 950 // the longest that a tool waits for the tray, before it runs and again after
const RECEIPT_MS = 200 // after which a tray that has said nothing counts as hung
// DSH's own tools that write no file themselves. The calls of a subagent come by singly.
const ONLY_READS =
  /^(read|read_image|glob|grep|skill|present|web_(fetch|search)|ask_user_question|todo_write|exit_plan_mode|(create|get|update)_goal|job_(list|output|kill)|(schedule|team_task)_(create|get|list|update|delete)|cordis_inspect(_list|_query|_self)?|session_(event_)?(read|search|trace)|(list|interrupt|wait)_agents?|list_subagent_models|(list|read)_mcp_resource(s|_templates)?|send_message|spawn_teammate|subagent|subagent_fork|ralph|workflow|working_directory|terminal_(list|read|close|signal))$/
const PATCHED_FILE = /^\*\*\* ((Add|Update|Delete) File|Move to):.*/gm

/** @typedef {any} Context DSH's plugin context, which differs between releases. */
/** @typedef {import('node:net').Socket} Socket */
/** @typedef {(message: object) => void} Notify */

/** One line in DSH's terminal. @param {unknown} text */
function say(text) {
  if (typeof text === 'string') process.stderr.write(`\n${text.replace(/\p{Cc}/gu, ' ').slice(0, 300)}\n`, () => {})
}

/**
 * What lives only in the host's memory. A section that this DSH cannot give is null, never empty.
 * @param {Context} ctx
 */
function watchMemory(ctx) {
  const waiting = new Set()
  for (const [event, kind] of [
    ['approval/request', 'approval'],
    ['user-questions/request', 'question'],
    ['tools/execute', 'question'], // before 0.1.5 a question has no event of its own
  ]) {
    const observe = async (/** @type {any} */ request, /** @type {() => unknown} */ next) => {
      if (event === 'tools/execute' && !(request?.name === 'ask_user_question' && ctx.get('apiProxy'))) return next()
      const entry = { id: randomUUID(), kind, session: request?.agent?.id }
      const forget = () => waiting.delete(entry)
      waiting.add(entry)
      request?.signal?.addEventListener('abort', forget, { once: true })
      try {
        return await next()
      } finally {
        forget()
        request?.signal?.removeEventListener('abort', forget)
      }
    }
    ctx.on(event, observe, { global: true, prepend: true })
  }

  /** @returns {any[]} */
  const agents = () => ctx.get('agents').list()
  // DSH 0.1 knows a job's caller by agent and 0.2 by session id; the wrong one silently lists nothing.
  const callers = () => [undefined, ...agents().flatMap(agent => [agent.id, agent])]
  /** @type {Map<unknown, { description: unknown, isMeantToRunOn: boolean }>} a job's own label is its command line */
  const descriptions = new Map()
  const describe = (/** @type {any} */ exec, /** @type {() => unknown} */ next) => {
    const { command, description, run_in_background } = exec?.arguments ?? {}
    if (command) descriptions.set(command, { description, isMeantToRunOn: Boolean(run_in_background) })
    if (descriptions.size > 1000) descriptions.delete(descriptions.keys().next().value)
    return next()
  }
  ctx.on('tools/execute', describe, { global: true })

  /** @type {unknown[]} An external subagent has no log of its own in which its end could be seen. */
  let endedSubagents = []
  const noteEnd = (/** @type {any} */ run) => {
    endedSubagents = [...endedSubagents.slice(-500), run?.id]
  }
  ctx.on('subagent/end', noteEnd, { global: true })

  const sections = {
    endedSubagents: () => endedSubagents.filter(id => typeof id === 'string'),
    sessions: () =>
      agents().map(({ id, status, inbox }) => ({ id, status, queued: inbox.nextTurn.length + inbox.nextStep.length })),
    jobs() {
      const jobs = new Map(callers().flatMap(caller => ctx.get('jobs').list(caller).map((/** @type {any} */ job) => [job.id, job])))
      return [...jobs.values()]
        .filter(job => job.status === 'running' || job.status === 'stopping')
        .map(job => ({
          id: job.id,
          kind: job.kind,
          session: job.owner ?? job.ownerSession,
          description: String(descriptions.get(job.label)?.description ?? '').slice(0, 200).toWellFormed(),
          isLongCommand: descriptions.get(job.label)?.isMeantToRunOn === false,
          startedAt: job.startedAt,
        }))
    },
    waiting: () => [...waiting],
    terminalPids: () => [...ctx.get('subprocess').terminals].map(terminal => terminal.pid),
    schedules: async () =>
      /** @type {any[]} */ (await ctx.get('schedule').catalog())
        .filter(task => task.status === 'active')
        .map(task => ({ id: task.id, session: task.sessionId })),
  }

  /** @param {unknown} id */
  function stopJob(id) {
    const jobs = ctx.get('jobs')
    const owners = callers().filter(caller => jobs.list(caller).some((/** @type {any} */ job) => job.id === id))
    if (owners.length > 0) jobs.kill(id, owners[0], 'The user stopped it from Closeout.')
  }

  async function status() {
    /** @type {Record<string, unknown>} */
    const memory = { revision: REVISION }
    for (const [section, read] of Object.entries(sections)) {
      try {
        memory[section] = await read()
      } catch {
        memory[section] = null
      }
    }
    return memory
  }
  return { status, stopJob }
}

/**
 * Stands in front of DSH's own Ctrl+C listeners, so that a quit can wait for the tray.
 * @param {Notify} notify
 * @param {number} holdMs
 */
function quitGuard(notify, holdMs) {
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

/**
 * Before it quits, the desktop app asks its host whether tasks are active, and if so asks the user.
 * This turns DSH's own "no" into a "yes" when the tray finds something at stake. It never answers by itself.
 * @param {Notify} notify
 * @param {() => boolean} wanted
 */
function desktopGuard(notify, wanted) {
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

/**
 * Lets the tray check a session before DSH archives it.
 * @param {Context} ctx
 * @param {Notify} notify
 * @param {() => boolean} wanted
 */
function archiveGuard(ctx, notify, wanted) {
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

/** What says where a call writes, without what it writes there. @param {any} exec */
function argumentsOf({ name, arguments: given }) {
  const isCommand = (/** @type {string} */ key) => key === 'command' || (key === 'text' && name === 'terminal_send')
  const isPath = (/** @type {string} */ key) => /path|dir|file|folder|source|dest|target|repo|cwd/i.test(key)
  const shown = (/** @type {string} */ key, /** @type {unknown} */ value) => {
    if (typeof value !== 'string') return !!value
    if (name === 'apply_patch') return (value.match(PATCHED_FILE) ?? []).join('\n').toWellFormed()
    return isCommand(key) || isPath(key) ? value.slice(0, 100_001).toWellFormed() : !!value
  }
  return Object.fromEntries(Object.entries(given ?? {}).map(([key, value]) => [key, shown(key, value)]))
}

/**
 * Lets the tray look at the repositories before and after each tool call that can write.
 * @param {Context} ctx
 * @param {Notify} notify
 * @param {() => boolean} wanted
 */
function recording(ctx, notify, wanted) {
  /** @type {Map<unknown, { received: () => void, resolve: (proceed: boolean) => void }>} */
  const waiting = new Map()
  let isHung = false

  /** @param {object} message @returns {Promise<boolean>} whether the tray said yes in time */
  async function ask(message) {
    const id = randomUUID()
    /** @type {NodeJS.Timeout[]} */
    let timers = []
    const answer = await new Promise(resolve => {
      // After the sockets have had their turn, in case it was this process that was busy.
      const giveUp = () => setImmediate(() => resolve(undefined))
      timers = [setTimeout(giveUp, RECEIPT_MS), setTimeout(giveUp, RECORD_MS)]
      waiting.set(id, { received: () => clearTimeout(timers[0]), resolve })
      notify({ ...message, id, at: Date.now() })
    })
    for (const timer of timers) clearTimeout(timer)
    waiting.delete(id)
    if (answer === undefined) isHung = true
    return answer === true
  }

  /** @param {any} exec @returns {Promise<string | null>} what the tray knows the call by, if it is recording it */
  async function begin(exec) {
    const { agent, name: tool, callId } = exec
    const cwd = (await ctx.get('workingDirectory')?.get(agent.session)) ?? agent.session.header.cwd
    const key = randomUUID()
    const call = { key, session: agent.id, callId, tool, cwd, arguments: argumentsOf(exec) }
    if (await ask({ event: 'tool-start', ...call })) return key
    if (isHung) notify({ event: 'tool-dropped', key })
    return null
  }

  const around = async (/** @type {any} */ exec, /** @type {() => unknown} */ next) => {
    if (isHung || !wanted() || ONLY_READS.test(exec?.name)) return next()
    const key = await begin(exec).catch(() => null)
    try {
      return await next()
    } finally {
      if (key && (isHung || !wanted())) notify({ event: 'tool-dropped', key })
      else if (key) await ask({ event: 'tool-end', key })
    }
  }
  ctx.on('tools/execute', around, { global: true, prepend: true })

  return {
    /** Any word from the tray shows that it is back. @param {unknown} id @param {boolean} [proceed] */
    hear(id, proceed) {
      isHung = false
      if (proceed === undefined) waiting.get(id)?.received()
      else waiting.get(id)?.resolve(proceed)
    },
    release() {
      for (const { resolve } of waiting.values()) resolve(false)
    },
  }
}

/**
 * Lets a quit fall between two tool calls. The pause ends by itself, in case no quit follows.
 * @param {Context} ctx
 */
function pausing(ctx) {
  let running = 0
  let pausedUntil = 0
  const moment = () => new Promise(resolve => setTimeout(resolve, 50))

  const around = async (/** @type {any} */ exec, /** @type {() => unknown} */ next) => {
    if (ONLY_READS.test(exec?.name)) return next()
    while (performance.now() < pausedUntil && !exec?.signal?.aborted) await moment()
    running += 1
    try {
      return await next()
    } finally {
      running -= 1
    }
  }
  ctx.on('tools/execute', around, { global: true })

  return async () => {
    const deadline = performance.now() + PAUSE_MS
    pausedUntil = deadline + PAUSE_MS
    while (running > 0 && performance.now() < deadline) await moment()
    pausedUntil = performance.now() + PAUSE_MS
  }
}

/** Before 0.1.5, sessions are reached through the page's own calls. @param {any} api */
function earlyController(api) {
  const caller = (/** @type {string} */ method) => async (/** @type {object} */ payload) => {
    const { result } = await api.sessions[method]({ rpcId: randomUUID(), payload })
    if (!result.ok) throw new Error(result.error?.code)
    return result.value
  }
  return api && { create: caller('create'), prompt: caller('prompt') }
}

/** The address that logs a browser in. From 0.2.3 on, DSH collects it with an event. @param {Context} ctx @param {string} origin */
function loginAddress(ctx, origin) {
  /** @type {{ url: string, openUrl?: string, open?: boolean }[]} */
  const entries = []
  const server = ctx.get('webServer')
  if (server) ctx.emit(server, 'webserver/entry-url', origin, entries)
  const entry = entries.find(({ open }) => open)
  return entry?.openUrl ?? entry?.url ?? ctx.get('connection')?.authenticatedUrl?.(origin) ?? (ctx.get('apiProxy') && origin)
}

/**
 * DSH has no address for a session, but its page opens the one that it finds in the browser's storage.
 * So this serves a page that puts it there and goes on to log in: once, to this computer only, under a random path.
 * The token and the session are in the fragment, which a browser never sends.
 * @param {Context} ctx @param {string} login @param {string} session
 */
function sessionAddress(ctx, login, session) {
  const path = `/closeout-${randomUUID()}`
  const script = `const { login, session } = JSON.parse(decodeURIComponent(location.hash.slice(1)))
localStorage.setItem('dsh.sessions.current', JSON.stringify({ sessionId: session }))
if (new URL(login).origin === location.origin) location.replace(login)`
  let isServed = true
  function stopServing() {
    if (isServed) unregister()
    isServed = false
  }
  function handler(/** @type {any} */ request, /** @type {any} */ response) {
    const isLocal = ['127.0.0.1', '::1', '::ffff:127.0.0.1'].includes(request.socket.remoteAddress)
    if (!isLocal || request.method !== 'GET') return void response.writeHead(404).end()
    response.writeHead(200, { 'content-type': 'text/html; charset=utf-8', 'cache-control': 'no-store' })
    response.end(`<!doctype html><script>${script}</script>`)
    stopServing()
  }
  const unregister = ctx.get('webServer').register({ kind: 'exact', path, auth: 'anonymous', handler })
  setTimeout(stopServing, LINK_MS).unref()
  return `${new URL(login).origin}${path}#${encodeURIComponent(JSON.stringify({ login, session }))}`
}

/**
 * What the user asks for through Closeout.
 * @param {Context} ctx
 * @param {(id: unknown) => void} stopJob
 * @returns {Record<string, (request: any) => unknown>}
 */
function commands(ctx, stopJob) {
  return {
    'stop-job': ({ id }) => stopJob(id),
    address({ port, session }) {
      const login = loginAddress(ctx, `http://127.0.0.1:${Number(port)}`)
      return login && session ? sessionAddress(ctx, login, session) : (login ?? 'unsupported')
    },

    async unarchive({ session }) {
      const registry = ctx.get('workspaceRegistry')
      if (!registry?.unarchiveSession) return 'unsupported'
      await registry.unarchiveSession(session)
    },
    async prompt({ session, cwd, text }) {
      const controller = ctx.get('sessionController') ?? earlyController(ctx.get('apiProxy'))
      if (!controller) return 'unsupported'
      const { signal } = new AbortController()
      const sessionId = session ?? (await controller.create({ cwd }, signal)).sessionId
      await controller.prompt({ sessionId, requestId: `closeout-${randomUUID()}`, mode: 'queue', content: [{ type: 'text', text }] }, signal)
    },
    /** After DSH's own teardown, the process becomes a new DSH, and so keeps its terminal. */
    restart({ profile }) {
      const { execve, pkg } = /** @type {any} */ (process)
      if (!execve || process.platform === 'win32' || process.listenerCount('SIGTERM') === 0) return 'unsupported'
      const program = [process.execPath, ...process.execArgv, ...(pkg ? [] : [process.argv[1]])]
      let words = process.argv.slice(2)
      if (typeof profile === 'string') {
        const at = words.findIndex(word => /^--profile(=|$)/.test(word))
        words = ['--profile', profile, ...words.toSpliced(Math.max(at, 0), words[at] === '--profile' ? 2 : 1)]
      }
      process.once('exit', () => execve(process.execPath, [...program, ...words], process.env))
      setTimeout(() => process.emit('SIGTERM'), 100)
    },
  }
}

/** @param {string} cards @param {number} pid @param {number} startedAt @param {number} [code] */
function noteCrash(cards, pid, startedAt, code) {
  const folder = join(cards, '..', 'crashes')
  mkdirSync(folder, { recursive: true })
  writeFileSync(join(folder, `${Date.now()}-${pid}.json`), JSON.stringify({ version: 1, pid, startedAt, at: Date.now(), code }))
  for (const file of readdirSync(folder).sort().slice(0, -CRASHES_KEPT)) rmSync(join(folder, file), { force: true })
}

/** A killed host leaves its card behind. @param {string} folder */
function sweepCards(folder) {
  for (const file of readdirSync(folder)) {
    try {
      process.kill(Number.parseInt(file, 10), 0)
    } catch (error) {
      if (/** @type {any} */ (error).code !== 'ESRCH') continue
      noteCrash(folder, Number.parseInt(file, 10), statSync(join(folder, file)).mtimeMs)
      rmSync(join(folder, file), { force: true })
    }
  }
}

/** @param {Context} ctx @param {{ holdMs?: number } | undefined} config */
function start(ctx, config) {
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

/** @param {Context} ctx @param {{ holdMs?: number }} [config] */
export function apply(ctx, config) {
  // DSH 0.1 refuses to start when any plugin throws. Without a card, the tray reports "not checked".
  ctx.effect(() => {
    try {
      return start(ctx, config)
    } catch {
      return () => {}
    }
  })
}
