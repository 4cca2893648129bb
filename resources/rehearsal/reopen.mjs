// Loaded only into a throw-away DSH, to learn whether it accepts a repaired log. It runs no turn.

export const inject = ['sessionPersistence']

/** @param {any} ctx @param {string | undefined} id */
async function reopen(ctx, id) {
  await ctx.get('loader').await() // Plugins register how their own events are applied.
  const handle = await ctx.sessionPersistence.open(id, 'read')
  const { events, eventState } = await handle.read()
  // Reading checks the log's form. Only building the session shows whether its events can be applied.
  const { header, inheritedEventCount } = handle
  if (eventState) ctx.get('sessions').prepare(id, { seed: [...events], meta: structuredClone(header), inheritedEventCount, eventState })
}

/** @param {any} ctx */
export function apply(ctx) {
  const finish = (/** @type {string} */ word) => process.stderr.write(`\ncloseout-probe ${word}\n`, () => process.exit(0))
  reopen(ctx, process.env.CLOSEOUT_SESSION).then(
    () => finish('reopens'),
    () => finish('refused'), // its reason may quote the conversation
  )
}
