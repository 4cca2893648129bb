// Stands around each tool call that can write, to have it recorded or to hold it for a quit.

import { randomUUID } from 'node:crypto'

const PAUSE_MS = 15_000 // the longest wait for running tools, and then the longest that new ones are held
const RECORD_MS = 950 // the longest that a tool waits for the tray, before it runs and again after
const RECEIPT_MS = 200 // after which a tray that has said nothing counts as hung
const PATCHED_FILE = /^\*\*\* ((Add|Update|Delete) File|Move to):.*/gm
// DSH's own tools that write no file themselves. The calls of a subagent come by singly.
const ONLY_READS =
  /^(read|read_image|glob|grep|skill|present|web_(fetch|search)|ask_user_question|todo_write|exit_plan_mode|(create|get|update)_goal|job_(list|output|kill)|(schedule|team_task)_(create|get|list|update|delete)|cordis_inspect(_list|_query|_self)?|session_(event_)?(read|search|trace)|(list|interrupt|wait)_agents?|list_subagent_models|(list|read)_mcp_resource(s|_templates)?|send_message|spawn_teammate|subagent|subagent_fork|ralph|workflow|working_directory|terminal_(list|read|close|signal))$/

/** @typedef {any} Context DSH's plugin context, which differs between releases. */
/** @typedef {(message: object) => void} Notify */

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
export function recording(ctx, notify, wanted) {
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
export function pausing(ctx) {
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
