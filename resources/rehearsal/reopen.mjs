// Loaded only into a throw-away DSH, to learn whether it accepts a repaired log. It runs no turn.

export const inject = ['sessionPersistence']

/** @param {any} ctx */
export function apply(ctx) {
  const finish = (/** @type {string} */ word) => process.stderr.write(`\ncloseout-probe ${word}\n`, () => process.exit(0))
  Promise.resolve()
    .then(async () => (await ctx.sessionPersistence.open(process.env.CLOSEOUT_SESSION, 'read')).read())
    .then(
      () => finish('reopens'),
      () => finish('refused'), // its reason may quote the conversation
    )
}
