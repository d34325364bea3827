// installed-by: brain connect (delete this line to keep your edits)
// Brain's plugin for opencode. It only adds context: it never blocks, approves or fails anything.
import { execFile } from "node:child_process"
import { mkdir, rm, writeFile } from "node:fs/promises"
import { homedir } from "node:os"
import { join } from "node:path"

const PROGRAM = {{program}}
const ACTING_TOOLS = ["bash", "edit", "write", "apply_patch"]
// Brain deletes what a killed opencode leaves here: see `outbox_folder`.
const OUTBOX = join(process.env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "opencode", "brain")

export const BrainMemory = async ({ client, directory }) => {
  const compacted = new Set()
  const started = new Set()
  const prompted = new Set()
  let captures = Promise.resolve()

  const hook = (event, fields) =>
    new Promise((resolve) => {
      const args = [...PROGRAM.slice(1), "hook", event, "--host", "opencode"]
      const done = (error, output) => resolve(error ? "" : output.trim())
      const child = execFile(PROGRAM[0], args, { timeout: 10_000, windowsHide: true }, done)
      child.stdin?.on("error", () => {}).end(JSON.stringify({ cwd: directory, ...fields }))
    })

  const sessionOf = async (id) => (await client.session.get({ path: { id } })).data

  // Brain prints nothing for a resumed conversation that has had its start text.
  async function startText(id) {
    const isCompacted = compacted.delete(id)
    if (started.has(id) && !isCompacted) return ""
    started.add(id)
    const session = await sessionOf(id)
    if (session.parentID) return hook("subagent-start", { session_id: session.parentID, agent_id: id })
    const earlier = (await client.session.messages({ path: { id }, query: { limit: 1 } })).data
    const source = isCompacted ? "compact" : earlier.length ? "resume" : "startup"
    return hook("session-start", { session_id: id, source })
  }

  async function context(id, event, fields) {
    const start = await startText(id)
    const { parentID } = await sessionOf(id)
    const names = parentID ? { session_id: parentID, agent_id: id } : { session_id: id }
    return [start, event && (await hook(event, { ...names, ...fields }))].filter(Boolean).join("\n")
  }

  // The file has the format of `opencode export`. Brain keeps its own link to it until the import.
  async function handOver(id) {
    const info = await sessionOf(id)
    const messages = (await client.session.messages({ path: { id } })).data
    if (!messages?.length) return
    const file = join(OUTBOX, `${id}.json`)
    await mkdir(OUTBOX, { recursive: true, mode: 0o700 })
    await rm(file, { force: true })
    try {
      await writeFile(file, JSON.stringify({ info, messages }), { mode: 0o600 })
      await hook("session-end", { session_id: id, transcript_path: file, cwd: info.directory })
    } finally {
      await rm(file, { force: true })
    }
  }

  const capture = (id) => (captures = captures.then(() => handOver(id)).catch(() => {}))

  const hooks = {
    async config(config) {
      config.mcp ??= {}
      config.mcp.brain = { type: "local", command: [...PROGRAM, "mcp"], ...config.mcp.brain }
    },

    // A command's prompt is its template, which the user did not type.
    async "command.execute.before"({ command, arguments: words }, { parts }) {
      const part = parts.find((part) => part.type === "text" && !part.synthetic)
      if (part) part.metadata = { ...part.metadata, brainTyped: `/${command} ${words}`.trim() }
    },

    async "chat.message"({ sessionID }, { message, parts }) {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      const prompt = typed.map((part) => part.text).join("\n")
      const text = await context(sessionID, "user-prompt", { prompt })
      prompted.add(sessionID)
      // Parts are sorted by id.
      const id = `${parts.at(-1).id}0`
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", synthetic: true, text })
    },

    // Before a call, a plugin can only change or refuse it. So the lines come with its result.
    async "tool.execute.after"({ tool, sessionID, args }, result) {
      const event = ACTING_TOOLS.includes(tool) && "pre-tool"
      if (typeof result.output !== "string" || !(event || compacted.has(sessionID))) return
      const text = await context(sessionID, event, { tool_name: tool, tool_input: args })
      if (text) result.output += `\n\n${text}`
    },

    async event({ event: { type, properties } }) {
      if (type === "session.compacted") compacted.add(properties.sessionID)
      // Once a prompt is stored, in case opencode is killed before it replies.
      if (type === "session.status" && prompted.delete(properties.sessionID)) capture(properties.sessionID)
      if (type === "session.idle") capture(properties.sessionID)
      // Undone messages are deleted at the next prompt, so Brain must see them now to withdraw them.
      if (type === "session.updated" && properties.info.revert) capture(properties.info.id)
    },

    dispose: async () => captures,
  }
  const neverFailing = ([name, run]) => [name, (...args) => run(...args).catch(() => {})]
  return Object.fromEntries(Object.entries(hooks).map(neverFailing))
}
