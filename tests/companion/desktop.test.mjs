import assert from 'node:assert/strict'
import { test } from 'node:test'
import { desktopGuard } from '../../resources/companion/parts/desktop.mjs'
import { settled } from './context.mjs'

function question(t, activeTasks) {
  t.mock.method(globalThis, 'setTimeout', (work, _, value) => {
    asked.timeOut = () => work(value)
    return { unref() {} }
  })
  const asked = { sent: [] }
  Object.assign(process, { connected: true, send: message => asked.sent.push(message.activeTasks) })
  asked.guard = desktopGuard(({ id }) => Object.assign(asked, { id }), () => true)
  t.after(asked.guard.dispose)
  process.emit('message', { type: 'quit-inspection', requestId: 1 })
  process.send({ type: 'quit-inspection', requestId: 1, activeTasks })
  return asked
}

for (const proceed of [true, false]) {
  test(`the app asks only if the tray objects (proceed: ${proceed})`, async t => {
    const { guard, id, sent } = question(t, false)
    guard.answer(id, proceed)
    await settled()
    assert.deepEqual(sent, [!proceed])
  })
}

test("DSH's own yes is passed on at once", t => {
  assert.deepEqual(question(t, true).sent, [true])
})

test("without an answer, DSH's own no stands", async t => {
  const { timeOut, sent } = question(t, false)
  timeOut()
  await settled()
  assert.deepEqual(sent, [false])
})
