// What lives only in the host's memory: jobs, queued prompts, open questions and reminders.

import { randomUUID } from 'node:crypto'

const REVISION = 3

/** @typedef {any} Context DSH's plugin context, which differs between releases. */

/**
 * What lives only in the host's memory. A section that this DSH cannot give is null, never empty.
 * @param {Context} ctx
 */
export function watchMemory(ctx) {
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
