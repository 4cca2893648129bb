// Closeout's companion inside a DSH host.
//
// It touches no signal unless a tray is connected, and every doubt resolves to "let DSH go on". Only ids, kinds, counts
// and jobs' descriptions leave the host, and for a tool call that can write, its command and paths.

// DSH 0.1 refuses to start when any plugin throws. So a part that is missing or fails only means that the host is not
// announced, and the tray then reports "not checked".
const server = await import('./parts/server.mjs').catch(() => null)

export const name = 'closeout-companion'

/** @param {any} ctx @param {{ holdMs?: number }} [config] */
export function apply(ctx, config) {
  ctx.effect(() => {
    try {
      return server?.start(ctx, config) ?? (() => {})
    } catch {
      return () => {}
    }
  })
}
