import assert from 'node:assert/strict'
import { test } from 'node:test'
import { watchMemory } from '../../resources/companion/parts/memory.mjs'
import { context, toolCall } from './context.mjs'

test('a section that DSH cannot give is null, and never empty', async () => {
  const { sessions, jobs, schedules } = await watchMemory(context()).status()
  assert.deepEqual([sessions, jobs, schedules], [null, null, null])
})

test('a job is known by its description, and its command stays inside', async () => {
  const jobs = [{ id: 'a', status: 'running', label: 'serve --token SECRET' }, { id: 'b', status: 'done' }]
  const ctx = context({ agents: { list: () => [] }, jobs: { list: () => jobs } })
  const memory = watchMemory(ctx)
  await ctx.around('tools/execute', toolCall('bash', { command: jobs[0].label, description: 'Serve' }), () => {})
  const status = await memory.status()
  assert.deepEqual(status.jobs.map(job => job.description), ['Serve'])
  assert.doesNotMatch(JSON.stringify(status), /SECRET/)
})

test('an approval is open for as long as DSH waits for it', async () => {
  const ctx = context()
  const memory = watchMemory(ctx)
  const meanwhile = await ctx.around('approval/request', { agent: { id: 'session' } }, memory.status)
  assert.deepEqual(meanwhile.waiting.map(({ kind }) => kind), ['approval'])
  assert.deepEqual((await memory.status()).waiting, [])
})
