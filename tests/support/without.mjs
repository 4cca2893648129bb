// Gives a plugin a context in which one part of DSH's interface is missing, or throws.

/** `part` is a member of the context such as `on`, a service, or a service's member such as `jobs.list`. */
export function without(ctx, part, throws) {
  const [name, member] = part.split('.')
  const gone = () => {
    if (throws) throw new Error('no such part')
  }
  const bound = (target, key) => (typeof target[key] === 'function' ? target[key].bind(target) : target[key])
  const service = wanted => {
    if (wanted === name && !member) return gone()
    const found = ctx.get(wanted)
    if (wanted !== name || !found) return found
    return new Proxy({}, { get: (_, key) => (key === member ? gone() : bound(found, key)) })
  }
  return new Proxy({}, { get: (_, key) => (key === part ? gone() : key === 'get' ? service : bound(ctx, key)) })
}
