-- Usage: luajit traces.lua SCENE SECONDS
-- Spends known shares of its CPU time in traces of several kinds.
local scene, seconds = arg[1], tonumber(arg[2])
local ROUNDS, STEPS = 10, 200000

local function burn_50(steps)
  local x = 1
  for i = 1, steps do
    x = (x * 1.0001 + i) * 0.5
  end
  return x
end

-- Values that live across calls need spill slots, and the side trace needs more of them.
local function burn_30(steps)
  local x = 0
  for i = 1, steps / 20 do
    local a, b, c = math.exp(-i), math.cos(i), math.log(i)
    if i % 2 == 0 then
      local d, e, f, g = math.cos(a), math.cos(b), math.cos(c), math.cos(x)
      x = math.cos(d + e) + a * d + b * e + c * f + g
    else
      x = a + b + c
    end
  end
  return x
end

local function burn_again(steps)
  local x = 2
  for i = 1, steps do
    x = (x * 1.0002 + i) * 0.25
  end
  return x
end

local module = {}

-- It calls into the C library from its trace.
module.burn_20 = function(steps)
  local x = 0
  for i = 1, steps / 10 do
    x = x + math.sin(i)
  end
  return x
end

local function closures(steps)
  local x = 0
  for i = 1, steps do
    x = x + (function() return i end)()
  end
  return x
end

local words = { one = 1, two = 2, three = 3, four = 4, five = 5, six = 6, seven = 7, eight = 8 }

local function iterate(steps)
  local x = 0
  for _ = 1, steps / 10 do
    for _, value in pairs(words) do
      x = x + value
    end
  end
  return x
end

local function interpreted(steps)
  local x = 0
  for i = 1, steps do
    x = x + i % 7 + math.floor(i / 3)
  end
  return x
end
jit.off(interpreted)

local function exits(steps)
  local x = 0
  for i = 1, steps do
    if i % 16 == 0 then
      x = x + 1
    end
  end
  return x
end

local function run(burn, duration)
  local finish = os.clock() + duration
  repeat
    burn(STEPS)
  until os.clock() >= finish
end
jit.off(run)

local scenes = {}

function scenes.split()
  for _ = 1, ROUNDS do
    run(burn_50, 0.5 * seconds / ROUNDS)
    run(burn_30, 0.3 * seconds / ROUNDS)
    run(module.burn_20, 0.2 * seconds / ROUNDS)
  end
end

-- After a flush LuaJIT puts its code at random, so this goes on until it uses an address again.
function scenes.flush()
  local util, used, PLACES = require("jit.util"), {}, 200
  local function compile(burn)
    jit.flush()
    burn(1000)
    return math.floor((select(2, util.tracemc(1)) or 0) / 4096)
  end
  jit.off(true, true)

  for _ = 1, PLACES do
    used[compile(burn_50)] = true
    burn_50(STEPS / 10)
  end
  used[0] = nil
  repeat until used[compile(burn_again)]
  run(burn_again, seconds)
end

-- LuaJIT's own assembly does much of this work.
function scenes.helpers()
  run(iterate, seconds / 3)
  run(interpreted, seconds / 3)
  jit.opt.start("maxside=0")
  run(exits, seconds / 3)
end

function scenes.blacklist()
  run(closures, seconds)
end

-- Waits for a line, and then compiles something else.
function scenes.pause()
  run(burn_50, 0.01)
  print("compiled")
  io.stdout:flush()
  io.read()
  os.execute("sleep 1") -- the module tries to connect once a second
  scenes.split()
end

scenes[scene]()
