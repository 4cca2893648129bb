import assert from 'node:assert/strict'
import { test } from 'node:test'
import { quitGuard } from '../../resources/companion/parts/ctrl-c.mjs'

function heldQuit(t) {
  t.mock.timers.enable({ apis: ['setTimeout'] })
  const quit = t.mock.fn()
  const events = []
  process.removeAllListeners('SIGINT').on('SIGINT', quit)
  t.after(() => process.removeAllListeners('SIGINT').removeAllListeners('SIGHUP'))
  const guard = quitGuard(event => events.push(event), 60_000)
  guard.engage()
  process.emit('SIGINT')
  return { guard, quit, id: events[0].id, quits: () => quit.mock.callCount() }
}

test('a yes lets DSH quit, once', t => {
  const { guard, id, quits } = heldQuit(t)
  assert.equal(quits(), 0)
  guard.answer(id, true)
  t.mock.timers.tick(60_000)
  assert.equal(quits(), 1)
})

test('a no keeps DSH running', t => {
  const { guard, id, quits } = heldQuit(t)
  guard.answer(id, false)
  t.mock.timers.tick(60_000)
  assert.equal(quits(), 0)
})

test('a tray that is silent for three seconds lets DSH quit', t => {
  const { quits } = heldQuit(t)
  t.mock.timers.tick(2999)
  assert.equal(quits(), 0)
  t.mock.timers.tick(1)
  assert.equal(quits(), 1)
})

test('a tray that goes lets DSH quit', t => {
  const { guard, quits } = heldQuit(t)
  guard.withdraw()
  assert.equal(quits(), 1)
})

test('an answer to another quit is ignored', t => {
  const { guard, quits } = heldQuit(t)
  guard.answer('other', true)
  assert.equal(quits(), 0)
})

test('DSH gets its own listener back', t => {
  const { guard, id, quit } = heldQuit(t)
  guard.answer(id, false)
  guard.withdraw()
  assert.deepEqual(process.listeners('SIGINT'), [quit])
})
