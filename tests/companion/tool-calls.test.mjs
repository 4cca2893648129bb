import assert from 'node:assert/strict'
import { test } from 'node:test'
import { pausing, recording } from '../../resources/companion/parts/tool-calls.mjs'
import { context, settled, toolCall } from './context.mjs'

function recorded(isAnswered) {
  const ctx = context()
  const events = []
  const record = recording(ctx, event => events.push(event) && isAnswered && record.hear(event.id, true), () => true)
  return { events, run: (call, work = () => 'result') => ctx.around('tools/execute', call, work) }
}

test('the tray hears where a call writes, and not what', async () => {
  const { events, run } = recorded(true)
  assert.equal(await run(toolCall('write', { file_path: 'a.txt', content: 'SECRET' })), 'result')
  assert.deepEqual(events.map(({ event }) => event), ['tool-start', 'tool-end'])
  assert.deepEqual(events[0].arguments, { file_path: 'a.txt', content: true })
})

test('of a patch it hears only the names of the files', async () => {
  const { events, run } = recorded(true)
  await run(toolCall('apply_patch', { input: '*** Add File: a.txt\n+SECRET' }))
  assert.deepEqual(events[0].arguments, { input: '*** Add File: a.txt' })
})

test('a call that only reads does not wait', async () => {
  const { events, run } = recorded(false)
  await run(toolCall('read', { file_path: 'a.txt' }))
  assert.deepEqual(events, [])
})

test('a tray that hangs delays one call and no more', async () => {
  const { events, run } = recorded(false)
  assert.equal(await run(toolCall('bash', { command: 'make' })), 'result')
  await run(toolCall('bash', { command: 'make' }))
  assert.deepEqual(events.map(({ event }) => event), ['tool-start', 'tool-dropped'])
})

test("a tool's own error reaches DSH", async () => {
  const { run } = recorded(true)
  await assert.rejects(run(toolCall('bash', {}), () => Promise.reject(new Error('its own'))), /its own/)
})

test('a pause waits for the running call, and holds the next', async () => {
  const ctx = context()
  const pause = pausing(ctx)
  const order = []
  const quitting = new AbortController()
  ctx.around('tools/execute', toolCall('bash'), () => new Promise(resolve => Object.assign(ctx, { finish: resolve })))
  const paused = pause().then(() => order.push('paused'))
  const next = ctx.around('tools/execute', { ...toolCall('bash'), signal: quitting.signal }, () => order.push('next'))
  await settled()
  assert.deepEqual(order, [])
  ctx.finish()
  await paused
  assert.deepEqual(order, ['paused'])
  quitting.abort()
  await next
})
