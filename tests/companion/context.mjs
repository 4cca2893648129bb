// A small stand-in for DSH's plugin context.

export function context(services = {}) {
  const hooks = []
  return {
    get: name => services[name],
    on: (event, hook) => hooks.push({ event, hook }),
    /** Runs `work` inside the hooks of this event, as DSH does. */
    around(event, request, work) {
      const chain = hooks.filter(it => it.event === event)
      const next = position => () => (position < chain.length ? chain[position].hook(request, next(position + 1)) : work())
      return next(0)()
    },
  }
}

export const settled = () => new Promise(resolve => setImmediate(resolve))

export function toolCall(name, given) {
  return { name, callId: 'call', arguments: given, agent: { id: 'session', session: { header: { cwd: '/ws' } } } }
}
