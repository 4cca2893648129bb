// Plays one turn in a rehearsal, against a model that exists only here.

import { AsyncLocalStorage } from 'node:async_hooks'
import { randomUUID } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'

const TURN_MS = 20_000
const NO_NETWORK = 'fetch failed: a test start has no network'
const FILE = 'closeout-test-start.txt'

/** This DSH lacks something that the probe needs. That says nothing about the profile. */
export class NotTried extends Error {}

/** @param {any} service @param {string} name */
export function method(service, name) {
  if (typeof service?.[name] !== 'function') throw new NotTried(name)
  return service[name].bind(service)
}

/** @param {Record<string, any>} block */
async function* streamOf(block) {
  const isCall = block.type === 'tool-call'
  yield { type: 'block-start', index: 0, blockType: block.type }
  if (isCall) yield { type: 'tool-call-delta', index: 0, id: block.id, name: block.name, argumentsDelta: block.arguments }
  else yield { type: 'text-delta', index: 0, text: block.text }
  yield { type: 'block-end', index: 0, block }
  yield { type: 'usage', usage: { inputTokens: 10, outputTokens: 10 } }
  yield { type: 'finish', reason: { kind: isCall ? 'tool-calls' : 'stop' } }
}

/** @type {(() => void) | undefined} */
let stopAnswering
let hasCalled = false // The stand-in has asked for its tool, so it is the model of this turn.

/**
 * Answers every request to a model, whatever its provider, and never passes one on. Each call moves the hook behind
 * those that plugins have added meanwhile.
 * @param {any} ctx
 */
export function standIn(ctx) {
  hasCalled = false
  const answer = (/** @type {any} */ request) => {
    if (hasCalled || !request?.tools?.some((/** @type {any} */ tool) => tool.name === 'read')) {
      return streamOf({ type: 'text', text: 'Done.' })
    }
    hasCalled = true
    const file = JSON.stringify({ file_path: FILE })
    return streamOf({ type: 'tool-call', id: `call_${randomUUID().slice(0, 8)}`, name: 'read', arguments: file })
  }
  stopAnswering?.()
  stopAnswering = method(ctx, 'on')('llm/stream', answer, { global: true })
}

/** For a plugin that asks a provider by itself. A request that the turn did not cause, such as a timer's, is not one. */
function closeNetwork() {
  const state = { wasWanted: false, inTurn: new AsyncLocalStorage() }
  globalThis.fetch = async () => {
    if (state.inTurn.getStore()) state.wasWanted = true
    throw new TypeError(NO_NETWORK)
  }
  return state
}

/** Resolves with the reason for which the session's next turn ends. @param {any} ctx @param {string} id */
function turnEnd(ctx, id) {
  const on = method(ctx, 'on')
  return new Promise(resolve => {
    const hear = (/** @type {any} */ session, /** @type {any} */ event) => {
      if (session?.id === id && event?.type === 'turn/end') resolve(event.data?.reason)
    }
    // A log that refuses the turn's events also refuses its end.
    const hearError = (/** @type {any} */ failure) => {
      if (failure?.agent?.id === id) setTimeout(resolve, 500, { kind: 'error', error: failure.error })
    }
    on('session/event', hear, { global: true })
    on('agent/error', hearError, { global: true })
    const hearQuestion = (/** @type {unknown} */ _, /** @type {() => unknown} */ next) => {
      resolve({ kind: 'asks' }) // Nobody is there to answer.
      return next()
    }
    on('approval/request', hearQuestion, { global: true, prepend: true })
    setTimeout(resolve, TURN_MS, { kind: 'never' }).unref()
  })
}

/** Throws DSH's own message if the turn does not complete. @param {any} ctx @param {string} sessionId */
export async function playTurn(ctx, sessionId) {
  const prompt = method(ctx.get('sessionController'), 'prompt')
  standIn(ctx)
  const network = closeNetwork()
  writeFileSync(join(process.cwd(), FILE), 'A test start reads this.\n')
  const ended = turnEnd(ctx, sessionId)
  const content = [{ type: 'text', text: `Read ${FILE}.` }]
  const request = { sessionId, requestId: randomUUID(), mode: 'queue', content }
  await network.inTurn.run(true, () => prompt(request, new AbortController().signal))
  const reason = await ended
  if (reason?.kind === 'completed') return
  const lacksKey = /CREDENTIAL|AUTH/.test(reason?.error?.code ?? '') // The copy has none of the user's keys.
  const lacksNetwork = String(reason?.error?.message).includes(NO_NETWORK)
  const hasOwnProvider = network.wasWanted && !hasCalled // Such a plugin often gives the error in its own words.
  if (lacksKey || lacksNetwork || hasOwnProvider || reason?.kind === 'asks') throw new NotTried('turn')
  throw new Error(reason?.error?.message ?? 'the turn did not complete')
}

/** Loads a session's history as the page does when it opens one. @param {any} ctx @param {string} sessionId */
export async function readBack(ctx, sessionId) {
  const follow = method(ctx.get('sessionController'), 'follow')
  const reading = new AbortController()
  const frames = follow({ address: { kind: 'session', sessionId } }, reading.signal)
  await frames[Symbol.asyncIterator]().next().finally(() => reading.abort())
}

/**
 * Loads the copy of a real session, with all that plugins derive from it. It gets no agent, which could go on working in
 * the real workspace.
 * @param {any} ctx @param {string} sessionId
 */
export async function reopen(ctx, sessionId) {
  const observe = method(ctx.get('sessionQuery'), 'observeSession')
  await observe(sessionId, { projectionMode: 'all' }).catch(() => {
    throw new Error('refused') // DSH's reason may quote the conversation.
  })
}
