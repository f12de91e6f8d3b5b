-- SPDX-License-Identifier: MIT
-- Tells jitprofd about LuaJIT's traces, over its socket (protocol.md in jitprof's docs). Loading it
-- is all there is to do. On any other Lua, or with no daemon, it changes nothing.

local has_ffi, ffi = pcall(require, "ffi")
if package.loaded.jitprof or not (jit and has_ffi and jit.os == "Linux" and jit.arch == "x64") then
  return
end
package.loaded.jitprof = true
jit.off(true, true)

local util = require("jit.util")
-- The program did not ask for it, so it must not come from whatever folder that is run in.
local own_path, own_cpath = package.path, package.cpath
package.path, package.cpath = (";" .. own_path):gsub(";[^/;][^;]*", ""), ""
local has_vmdef, vmdef = pcall(require, "jit.vmdef")
package.path, package.cpath = own_path, own_cpath
-- The program may replace or remove any global.
local pairs, pcall, tostring, type = pairs, pcall, tostring, type
local char, concat, floor, attach = string.char, table.concat, math.floor, jit.attach

-- Under names of our own, since the first declaration of a name would bind the program too.
ffi.cdef([[
  int jitprof_lua_socket(int, int, int) asm("socket");
  int jitprof_lua_connect(int, const void *, unsigned) asm("connect");
  int jitprof_lua_getsockopt(int, int, int, void *, unsigned *) asm("getsockopt");
  int jitprof_lua_setsockopt(int, int, int, const void *, unsigned) asm("setsockopt");
  int jitprof_lua_send(int, const void *, size_t, int) asm("send");
  int jitprof_lua_open(const char *, int, ...) asm("open");
  int jitprof_lua_pread(int, void *, size_t, long) asm("pread");
  int jitprof_lua_close(int) asm("close");
  int jitprof_lua_clock_gettime(int, void *) asm("clock_gettime");
]])
local C, errno = ffi.C, ffi.errno
-- Each type that is spelt out takes one of the program's 65,536 type ids, so only once.
local Bytes, Halves = ffi.typeof("char[?]"), ffi.typeof("uint32_t[4]")

local AF_UNIX, SOCK_STREAM, SOL_SOCKET, SO_SNDBUF, SO_SNDTIMEO, SO_COOKIE = 1, 1, 1, 7, 21, 57
local O_NOCTTY, O_NONBLOCK, O_CLOEXEC, MSG_NOSIGNAL, CLOCK_MONOTONIC = 0x100, 0x800, 0x80000, 0x4000, 1
local SUN_PATH_SIZE, NS_PER_S = 108, 1000000000

local VERSION, HEADER_AND_TIME_SIZE, LOAD, UNLOAD, REMARK = 1, 16, 1, 3, 5
local NAME, SCRIPT, LINE, TIER, VARIANT, LINES, UNWIND, REASON = 1, 2, 3, 5, 6, 9, 11, 12
local TIER_OPTIMIZED, TIER_STUB, NOT_OPTIMIZABLE, WAITING, CFA_SP = 3, 5, 3, 4, 1

---------------------------------------------------------------------------------------------------
-- Records

-- Handlers are interpreted, with a hook on every call, so these make just one. It drops fractions.
local function u16(n)
  return char(n % 256, n / 2 ^ 8 % 256)
end

local function u32(n)
  return char(n % 256, n / 2 ^ 8 % 256, n / 2 ^ 16 % 256, n / 2 ^ 24 % 256)
end

local function u64(n)
  return char(n % 256, n / 2 ^ 8 % 256, n / 2 ^ 16 % 256, n / 2 ^ 24 % 256,
    n / 2 ^ 32 % 256, n / 2 ^ 40 % 256, n / 2 ^ 48 % 256, n / 2 ^ 56 % 256)
end

local time = Halves()
local now -- when the present event came

local function read_clock()
  C.jitprof_lua_clock_gettime(CLOCK_MONOTONIC, time)
  now = time[0] * NS_PER_S + time[2]
end

local function attribute(tag, value)
  local n = #value
  return char(tag, n % 256, n / 2 ^ 8 % 256, n / 2 ^ 16 % 256, 0) .. value
end

local function record(kind, fields)
  return char(VERSION, kind, 0, 0) .. u32(HEADER_AND_TIME_SIZE + #fields) .. u64(now) .. fields
end

---------------------------------------------------------------------------------------------------
-- The connection

local RETRY_NS, SEND_PATIENCE_US, SEND_BUFFER = NS_PER_S, 50000, 1048576

local session = os.getenv("JITPROF_SESSION_DIR") or ""
local address = u16(AF_UNIX) .. (session == "" and "/run/jitprof" or session) .. "/socket\0"
local connection, cookie
local next_try = 0
local loads, ranges = {}, {} -- since the last flush, for a daemon that has yet to hear of them
local unsent_unloads

local option, option_size = Halves(), Halves(8, 0)

local function cookie_of(fd)
  return C.jitprof_lua_getsockopt(fd, SOL_SOCKET, SO_COOKIE, option, option_size) == 0 and option[0]
end

local function send(bytes)
  -- The program may have closed our descriptor, and opened something else under its number.
  if connection and cookie_of(connection) ~= cookie then
    connection = nil
  end
  if connection and C.jitprof_lua_send(connection, bytes, #bytes, MSG_NOSIGNAL) ~= #bytes then
    C.jitprof_lua_close(connection)
    connection = nil
  end
  return connection ~= nil
end

local function connect_if_due()
  if connection or now < next_try or #address > 2 + SUN_PATH_SIZE then
    return
  end
  next_try = now + RETRY_NS

  local fd = C.jitprof_lua_socket(AF_UNIX, SOCK_STREAM + O_CLOEXEC, 0)
  if fd < 0 then
    return
  end
  C.jitprof_lua_setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, u64(0) .. u64(SEND_PATIENCE_US), 16)
  C.jitprof_lua_setsockopt(fd, SOL_SOCKET, SO_SNDBUF, u32(SEND_BUFFER), 4)
  if C.jitprof_lua_connect(fd, address, #address) ~= 0 then
    C.jitprof_lua_close(fd)
    return
  end
  connection, cookie = fd, cookie_of(fd)
  if send((unsent_unloads or "") .. concat(loads)) then
    unsent_unloads = nil
  end
end

local function announce(start, size, attributes)
  local range = u64(start) .. u64(size)

  ranges[#ranges + 1] = range
  loads[#loads + 1] = record(LOAD, range .. attributes)
  send(loads[#loads])
end

---------------------------------------------------------------------------------------------------
-- Owners

local SOURCE_MAX, SOURCES_KEPT, PIECE_SIZE, CHUNK_NAME_MAX = 8388608, 256, 65536, 60

-- Takes nothing from a pipe or a terminal, and never waits for one.
local function read_file(path)
  local fd = C.jitprof_lua_open(path, O_NOCTTY + O_NONBLOCK + O_CLOEXEC)
  local piece, pieces = Bytes(PIECE_SIZE), {}

  if fd < 0 then
    return ""
  end
  repeat
    local size = C.jitprof_lua_pread(fd, piece, PIECE_SIZE, #pieces * PIECE_SIZE)
    pieces[#pieces + 1] = size > 0 and ffi.string(piece, size) or ""
  until size < PIECE_SIZE or #pieces * PIECE_SIZE >= SOURCE_MAX
  C.jitprof_lua_close(fd)
  return concat(pieces)
end

-- LuaJIT keeps no function's name, so it comes from a line that defines just one function.
local function names_by_line(text)
  local names, number = {}, 0

  for line in text:gmatch("([^\n]*)\n?") do
    local at = line:find("function", 1, true) and line:find("%f[%w_]function[%s%w_.:]*%(")

    number = number + 1
    if at and not line:find("%f[%w_]function[%s%w_.:]*%(", at + 1) then
      local target = line:sub(1, at - 1):reverse():match("^%s*=%s*([%w_.]+)")
      names[number] = line:match("^function%s+([%w_.:]+)%s*%(", at) or target and target:reverse()
    end
  end
  return names
end

local function read_source(source)
  local script = source:match("^[@=](.*)")
    or '[string "' .. source:match("^[^\r\n]*"):sub(1, CHUNK_NAME_MAX) .. '"]'

  return {
    script = attribute(SCRIPT, script),
    names = names_by_line(source:find("^@") and read_file(script) or source),
    owners = {}, -- by line
  }
end

local sources, n_sources = {}, 0

local function owner_of(info)
  if not sources[info.source] then
    if n_sources == SOURCES_KEPT then
      sources, n_sources = {}, 0
    end
    sources[info.source], n_sources = read_source(info.source), n_sources + 1
  end

  local source, line = sources[info.source], info.linedefined
  if not source.owners[line] then
    -- Stripped functions have no lines at all.
    local name = source.names[line] or line == 0 and info.lastlinedefined > 0 and "main chunk" or ""
    source.owners[line] = attribute(NAME, name) .. source.script .. attribute(LINE, u32(line))
  end
  return source.owners[line]
end

---------------------------------------------------------------------------------------------------
-- x86-64. A trace runs in the interpreter's C frame, which it may extend for its spill slots.

local FRAME_SIZE, RETURN_ADDRESS, SAVED_RBP, SAVED_RBX = 96, -8, -16, -24
local EXITS_IN_GROUP, EXIT_GROUP_SIZE = 32, 133
local SET_VMSTATE = ffi.abi("gc64") and "\x41\xc7\x86" or "\xc7\x04\x25" -- then a place and a value
local ROW_END = u16(RETURN_ADDRESS) .. u16(SAVED_RBP) .. u16(SAVED_RBX) .. u16(CFA_SP)
local TAIL_SIZE = 16

local function unwind_row(offset, spilled)
  return u32(offset) .. u32(FRAME_SIZE + spilled) .. ROW_END
end

-- A trace extends the frame just before it notes its own number. Returns by how much, and where.
local function find_extension(code, number)
  local at = 0

  repeat
    at = code:find(SET_VMSTATE, at + 1, true)
  until not at or code:sub(at + 7, at + 10) == u32(number)
  if at and at > 4 and code:sub(at - 4, at - 2) == "\x48\x83\xc4" then -- add $-N,%rsp
    return 0x100 - code:byte(at - 1), at - 1
  elseif at and at > 7 and code:sub(at - 7, at - 5) == "\x48\x81\xc4" then
    return 0x10000 - code:byte(at - 4) - 0x100 * code:byte(at - 3), at - 1
  end
  return 0, 0
end

-- Returns the rows, and the size of the trace's spill slots, which its side traces start with.
local function unwind_rows(code, number, inherited)
  local extension, offset = find_extension(code, number)
  local spilled = inherited + extension
  local rows = unwind_row(0, inherited)

  if extension > 0 then
    rows = rows .. unwind_row(offset, spilled)
  end
  if spilled > 0 then
    -- Unless it loops, it gives them back just before its last jump.
    local add = spilled < 0x80 and "\x48\x83\xc4" .. char(spilled) or "\x48\x81\xc4" .. u32(spilled)
    local _, released = code:find(add, -TAIL_SIZE, true)

    rows = released and rows .. unwind_row(released, 0) or rows
  end
  return rows, spilled
end

---------------------------------------------------------------------------------------------------
-- LuaJIT's events

-- These are how the compiler finds the right loop, or obeys jit.off. They matter only if it gives up.
local ROUTINE_ABORTS = { "^leaving loop", "^inner loop", "^retry", "^down%-recursion", "^JIT comp" }
local BYTECODE_NAME_SIZE, ZERO = 6, u32(0)
local ROOT_TRACE = attribute(TIER, char(TIER_OPTIMIZED)) .. attribute(VARIANT, "trace")
local SIDE_TRACE = attribute(TIER, char(TIER_OPTIMIZED)) .. attribute(VARIANT, "side trace")

local events = {}
local started -- the trace that is being recorded
local spill_sizes, exit_groups = {}, 0

function events.start(_, func, pc, parent, exit)
  started = { func = func, pc = pc, parent = exit ~= -1 and parent, opcode = util.funcbc(func, pc) % 0x100 }
end

function events.stop(number)
  local info = util.funcinfo(started.func, started.pc)
  local code, start = util.tracemc(number)
  local rows, spilled = unwind_rows(code, number, spill_sizes[started.parent] or 0)

  spill_sizes[number] = spilled
  announce(start, #code, owner_of(info) .. (started.parent and SIDE_TRACE or ROOT_TRACE)
    .. attribute(LINES, ZERO .. u32(info.currentline or 0) .. ZERO) .. attribute(UNWIND, rows))
  for group = exit_groups, floor((util.traceinfo(number).nexit - 1) / EXITS_IN_GROUP) do
    announce(util.traceexitstub(group * EXITS_IN_GROUP), EXIT_GROUP_SIZE,
      attribute(NAME, "trace exit") .. attribute(TIER, char(TIER_STUB)))
    exit_groups = group + 1
  end
end

local function explain(problem, detail)
  local text = has_vmdef and vmdef.traceerr[problem]

  if not text then
    return type(problem) == "number" and "trace error " .. problem or "error"
  elseif type(detail) == "function" then
    detail = vmdef.ffnames[util.funcinfo(detail).ffid] or "?"
  elseif text:find("^NYI: bytecode") then
    local at = detail * BYTECODE_NAME_SIZE
    detail = vmdef.bcnames:sub(at + 1, at + BYTECODE_NAME_SIZE):match("%S*")
  end
  return (text:gsub("%%[ds]", tostring(detail)))
end

function events.abort(_, func, pc, problem, detail)
  local reason = explain(problem, detail)
  -- LuaJIT blacklists a loop or function by rewriting the instruction that counts its runs.
  local blacklisted = util.funcbc(started.func, started.pc) % 0x100 ~= started.opcode
  local what = blacklisted and "blacklisted" or started.parent and "side trace aborted" or "trace aborted"

  for _, routine in pairs(ROUTINE_ABORTS) do
    if not blacklisted and reason:find(routine) then
      return
    end
  end
  send(record(REMARK, u32(blacklisted and NOT_OPTIMIZABLE or WAITING) .. u32(0)
    .. owner_of(util.funcinfo(started.func))
    .. attribute(REASON, what .. ": " .. reason .. " at " .. (util.funcinfo(func, pc).loc or "?"))))
end

function events.flush()
  local unloads = {}

  for i = 1, #ranges do
    unloads[i] = record(UNLOAD, ranges[i])
  end
  loads, ranges, spill_sizes, exit_groups = {}, {}, {}, 0
  if not send(concat(unloads)) then
    unsent_unloads = unsent_unloads or concat(unloads)
  end
end

-- LuaJIT has room for one handler, so the program's own, such as -jv's, is called from ours.
local program_handler

local function on_trace(what, ...)
  if what == "start" then
    pcall(events.start, ...)
  else
    local saved = errno()

    read_clock()
    pcall(events[what], ...)
    pcall(connect_if_due)
    started = nil -- or its function could not be collected
    errno(saved)
  end
  if program_handler then
    return program_handler(what, ...)
  end
end

local function take_over_handler()
  local registry, before = debug.getregistry(), {}

  for key, handler in pairs(registry._VMEVENTS or {}) do
    before[key] = handler
  end
  attach(on_trace, "trace")
  for key, handler in pairs(before) do
    program_handler = registry._VMEVENTS[key] == on_trace and handler or program_handler
  end
end

take_over_handler()
function jit.attach(handler, event) -- luacheck: ignore 122
  if event == "trace" and type(handler) == "function" then
    program_handler = handler
    return
  elseif event == nil and handler == program_handler then
    program_handler = nil
  end
  return attach(handler, event)
end

-- What was compiled before now is compiled again, and then announced.
if util.traceinfo and util.traceinfo(1) then
  jit.flush()
end
