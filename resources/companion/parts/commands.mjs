// What the user asks of DSH through Closeout.

import { randomUUID } from 'node:crypto'

const LINK_MS = 120_000

/** @typedef {any} Context DSH's plugin context, which differs between releases. */

/** Before 0.1.5, sessions are reached through the page's own calls. @param {any} api */
function earlyController(api) {
  const caller = (/** @type {string} */ method) => async (/** @type {object} */ payload) => {
    const { result } = await api.sessions[method]({ rpcId: randomUUID(), payload })
    if (!result.ok) throw new Error(result.error?.code)
    return result.value
  }
  return api && { create: caller('create'), prompt: caller('prompt') }
}

/** The address that logs a browser in. From 0.2.3 on, DSH collects it with an event. @param {Context} ctx @param {string} origin */
function loginAddress(ctx, origin) {
  /** @type {{ url: string, openUrl?: string, open?: boolean }[]} */
  const entries = []
  const server = ctx.get('webServer')
  if (server) ctx.emit(server, 'webserver/entry-url', origin, entries)
  const entry = entries.find(({ open }) => open)
  return entry?.openUrl ?? entry?.url ?? ctx.get('connection')?.authenticatedUrl?.(origin) ?? (ctx.get('apiProxy') && origin)
}

/**
 * DSH has no address for a session, but its page opens the one that it finds in the browser's storage.
 * So this serves a page that puts it there and goes on to log in: once, to this computer only, under a random path.
 * The token and the session are in the fragment, which a browser never sends.
 * @param {Context} ctx @param {string} login @param {string} session
 */
function sessionAddress(ctx, login, session) {
  const path = `/closeout-${randomUUID()}`
  const script = `const { login, session } = JSON.parse(decodeURIComponent(location.hash.slice(1)))
localStorage.setItem('dsh.sessions.current', JSON.stringify({ sessionId: session }))
if (new URL(login).origin === location.origin) location.replace(login)`
  let isServed = true
  function stopServing() {
    if (isServed) unregister()
    isServed = false
  }
  function handler(/** @type {any} */ request, /** @type {any} */ response) {
    const isLocal = ['127.0.0.1', '::1', '::ffff:127.0.0.1'].includes(request.socket.remoteAddress)
    if (!isLocal || request.method !== 'GET') return void response.writeHead(404).end()
    response.writeHead(200, { 'content-type': 'text/html; charset=utf-8', 'cache-control': 'no-store' })
    response.end(`<!doctype html><script>${script}</script>`)
    stopServing()
  }
  const unregister = ctx.get('webServer').register({ kind: 'exact', path, auth: 'anonymous', handler })
  setTimeout(stopServing, LINK_MS).unref()
  return `${new URL(login).origin}${path}#${encodeURIComponent(JSON.stringify({ login, session }))}`
}

/**
 * What the user asks for through Closeout.
 * @param {Context} ctx
 * @param {(id: unknown) => void} stopJob
 * @returns {Record<string, (request: any) => unknown>}
 */
export function commands(ctx, stopJob) {
  return {
    'stop-job': ({ id }) => stopJob(id),
    address({ port, session }) {
      const login = loginAddress(ctx, `http://127.0.0.1:${Number(port)}`)
      return login && session ? sessionAddress(ctx, login, session) : (login ?? 'unsupported')
    },

    async unarchive({ session }) {
      const registry = ctx.get('workspaceRegistry')
      if (!registry?.unarchiveSession) return 'unsupported'
      await registry.unarchiveSession(session)
    },
    async prompt({ session, cwd, text }) {
      const controller = ctx.get('sessionController') ?? earlyController(ctx.get('apiProxy'))
      if (!controller) return 'unsupported'
      const { signal } = new AbortController()
      const sessionId = session ?? (await controller.create({ cwd }, signal)).sessionId
      await controller.prompt({ sessionId, requestId: `closeout-${randomUUID()}`, mode: 'queue', content: [{ type: 'text', text }] }, signal)
    },
    /** After DSH's own teardown, the process becomes a new DSH, and so keeps its terminal. */
    restart({ profile }) {
      const { execve, pkg } = /** @type {any} */ (process)
      if (!execve || process.platform === 'win32' || process.listenerCount('SIGTERM') === 0) return 'unsupported'
      const program = [process.execPath, ...process.execArgv, ...(pkg ? [] : [process.argv[1]])]
      let words = process.argv.slice(2)
      if (typeof profile === 'string') {
        const at = words.findIndex(word => /^--profile(=|$)/.test(word))
        words = ['--profile', profile, ...words.toSpliced(Math.max(at, 0), words[at] === '--profile' ? 2 : 1)]
      }
      process.once('exit', () => execve(process.execPath, [...program, ...words], process.env))
      setTimeout(() => process.emit('SIGTERM'), 100)
    },
  }
}
