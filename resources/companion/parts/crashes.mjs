// Notes each host that has ended without a quit.

import { mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'

const CRASHES_KEPT = 10

/** @param {string} cards @param {number} pid @param {number} startedAt @param {number} [code] */
export function noteCrash(cards, pid, startedAt, code) {
  const folder = join(cards, '..', 'crashes')
  mkdirSync(folder, { recursive: true })
  writeFileSync(join(folder, `${Date.now()}-${pid}.json`), JSON.stringify({ version: 1, pid, startedAt, at: Date.now(), code }))
  for (const file of readdirSync(folder).sort().slice(0, -CRASHES_KEPT)) rmSync(join(folder, file), { force: true })
}

/** A killed host leaves its card behind. @param {string} folder */
export function sweepCards(folder) {
  for (const file of readdirSync(folder)) {
    try {
      process.kill(Number.parseInt(file, 10), 0)
    } catch (error) {
      if (/** @type {any} */ (error).code !== 'ESRCH') continue
      noteCrash(folder, Number.parseInt(file, 10), statSync(join(folder, file)).mtimeMs)
      rmSync(join(folder, file), { force: true })
    }
  }
}
