import { LONGEST_COOL_DOWN_MS } from '../../protocol/attempt.js';
import { CATCH_UP_MS, MINUTE_MS } from '../../supervisor/traffic/pacer.js';

/** A node renews its lease this often, and looks again at what it waits for in case a call to it was lost. */
export const BEATS_A_LEASE = 5;
/** How long the first node in a line has to answer before it loses its place. */
const ANSWER_MS = 500;

/**
 * Each script is atomic and safe to repeat, and goes by Redis's clock alone. Its arguments are the keys' prefix, the
 * channels' prefix, the node's id, its lease, and JSON.
 *
 *   lane:LANE        hash    when the next request may go, by each limit, and how many are in flight
 *   budget:OWNER     hash    what has been spent, and what requests in flight have reserved
 *   waiting:LIMIT    zset    the nodes that wait at a lane or a budget, in order
 *   called:LIMIT     string  there while the first of them may still come
 *   holds:NODE       hash    a node's passes and reservations
 *   holders          zset    nodes, by when their leases end
 *   pulse            string  there while some node has lately renewed its lease
 */
const COMMON = `
local call, base, channels, me = redis.call, ARGV[1], ARGV[2], ARGV[3]
local leaseMs, input = tonumber(ARGV[4]), cjson.decode(ARGV[5])
local time = call('TIME')
local now = time[1] * 1000 + time[2] / 1000
local beatMs = math.ceil(leaseMs / ${BEATS_A_LEASE})
local holders, myHolds = base .. 'holders', base .. 'holds:' .. me

local function read(limit, ...)
  local values = call('HMGET', base .. limit, ...)
  for index, value in ipairs(values) do values[index] = tonumber(value) or 0 end
  return unpack(values)
end

local function firstAt(limit) return call('ZRANGE', base .. 'waiting:' .. limit, 0, 0)[1] end

-- Wakes the first node in line, and drops those that no longer listen.
local function callFirst(limit)
  local first = firstAt(limit)
  while first and call('PUBLISH', channels .. first, limit) == 0 do
    call('ZREM', base .. 'waiting:' .. limit, first)
    first = firstAt(limit)
  end
  return first
end

local function callNext(limit)
  if callFirst(limit) then call('SET', base .. 'called:' .. limit, 1, 'PX', ${ANSWER_MS}) end
end

local function isMyTurn(limit)
  local first = firstAt(limit)
  if first and first ~= me and call('EXISTS', base .. 'called:' .. limit) == 0 then
    call('ZREM', base .. 'waiting:' .. limit, first)
    callNext(limit)
    first = firstAt(limit)
  end
  return not first or first == me
end

-- Gives how long to wait, unless called sooner.
local function waitAt(limit, ms)
  local line = base .. 'waiting:' .. limit
  ms = math.min(math.ceil(ms), beatMs)
  call('ZADD', line, 'NX', now, me)
  call('PEXPIRE', line, leaseMs + ${ANSWER_MS})
  if firstAt(limit) == me then call('SET', base .. 'called:' .. limit, 1, 'PX', ms + ${ANSWER_MS}) end
  return ms
end

local function leaveLine(limit)
  local wasFirst = firstAt(limit) == me
  call('ZREM', base .. 'waiting:' .. limit, me)
  if wasFirst then callNext(limit) end
end

local function keep(id, hold)
  call('HSET', myHolds, id, cjson.encode(hold))
  call('ZADD', holders, now + leaseMs, me)
end

-- As Pacer.amend, with a rate in units a millisecond.
local function amended(readyAt, units, rate)
  return math.min(readyAt + units / rate, now + math.max(${MINUTE_MS}, 1 / rate))
end

-- An idle lane is forgotten once nothing that it holds can matter.
local function expireIfIdle(lane)
  local inFlight, requestsAt = read(lane, 'inFlight', 'requestsAt')
  if inFlight > 0 then return call('PERSIST', base .. lane) end
  call('PEXPIRE', base .. lane, math.ceil(math.max(requestsAt - now, ${LONGEST_COOL_DOWN_MS})))
end

local function release(hold, used)
  if hold.lane then
    local tokensAt, inFlight = read(hold.lane, 'tokensAt', 'inFlight')
    if hold.tokenRate then tokensAt = amended(tokensAt, used.tokens - hold.tokens, hold.tokenRate) end
    call('HSET', base .. hold.lane, 'tokensAt', tokensAt, 'inFlight', math.max(inFlight - 1, 0))
    expireIfIdle(hold.lane)
    if hold.tokenRate or hold.maxConcurrent then callFirst(hold.lane) end
    return
  end
  for _, budget in ipairs(hold.budgets) do
    local key = base .. budget
    call('HINCRBYFLOAT', key, 'tokens', used.tokens)
    call('HINCRBYFLOAT', key, 'costUsd', used.costUsd)
    if call('HINCRBY', key, 'reservations', -1) > 0 then
      call('HINCRBYFLOAT', key, 'reservedTokens', 0 - hold.tokens)
      call('HINCRBYFLOAT', key, 'reservedCostUsd', 0 - hold.costUsd)
    else
      -- Sums of dollars leave dust.
      call('HDEL', key, 'reservations', 'reservedTokens', 'reservedCostUsd')
    end
    callFirst(budget)
  end
end
`;

const BODIES = {
  /** Lane's pacing. Gives how many passes were taken, and if none, how long to wait. */
  pass: `
local lane, taken = input.lane, 0
while call('HEXISTS', myHolds, input.id .. '.' .. taken) == 1 do taken = taken + 1 end
if taken > 0 then return { taken, 0 } end
if not isMyTurn(lane) then return { 0, waitAt(lane, beatMs) } end

local requestsAt, tokensAt, coolUntil, inFlight = read(lane, 'requestsAt', 'tokensAt', 'coolUntil', 'inFlight')
local function spent(readyAt, units, rate)
  return rate and amended(math.max(readyAt, now - ${CATCH_UP_MS}), units, rate) or readyAt
end
local function waitMs()
  if inFlight + taken >= (input.maxConcurrent or math.huge) then return beatMs end
  return math.max(requestsAt, tokensAt, coolUntil) - now
end
for _, tokens in ipairs(input.tokens) do
  if waitMs() > 0 then break end
  requestsAt, tokensAt = spent(requestsAt, 1, input.requestRate), spent(tokensAt, tokens, input.tokenRate)
  keep(input.id .. '.' .. taken,
    { lane = lane, tokens = tokens, tokenRate = input.tokenRate, maxConcurrent = input.maxConcurrent })
  taken = taken + 1
end
if taken == 0 then return { 0, waitAt(lane, waitMs()) } end
call('HSET', base .. lane, 'requestsAt', requestsAt, 'tokensAt', tokensAt, 'inFlight', inFlight + taken)
expireIfIdle(lane)
leaveLine(lane)
return { taken, 0 }`,

  /** Reservation's rules. Gives a `Verdict`. One that has waited in a line does not wait its turn in another. */
  reserve: `
local known = call('HGET', myHolds, input.id)
if known then return { 'held', cjson.decode(known).outputTokens } end

local inputPrice, outputPrice, wanted = input.inputPerMTok, input.outputPerMTok, input.wantedOutputTokens
local function affordable(budget, inputTokens, isReservedFree)
  local tokens, costUsd, reservedTokens, reservedCostUsd =
    read(budget.name, 'tokens', 'costUsd', 'reservedTokens', 'reservedCostUsd')
  if not isReservedFree then tokens, costUsd = tokens + reservedTokens, costUsd + reservedCostUsd end
  local dollars = (budget.maxCostUsd or math.huge) - costUsd - inputTokens * inputPrice / 1e6
  if dollars < 0 then return 0 end
  local left = (budget.maxTokens or math.huge) - tokens - inputTokens
  return math.floor(math.min(left, outputPrice > 0 and dollars * 1e6 / outputPrice or math.huge))
end

local function decide()
  local most, output, names = input.mostInputTokens, wanted, {}
  for index, budget in ipairs(input.budgets) do
    if affordable(budget, budget.likelyInputTokens, true) < budget.leastOutputTokens then
      return { 'spent', index - 1, unpack(call('HMGET', base .. budget.name, 'tokens', 'costUsd')) }
    end
    most, names[index] = math.max(most, budget.likelyInputTokens), budget.name
  end
  if input.waitingAt and not isMyTurn(input.waitingAt) then return { 'wait', input.waitingAt } end
  for _, budget in ipairs(input.budgets) do
    if not input.waitingAt and not isMyTurn(budget.name) then return { 'wait', budget.name } end
    local safe = affordable(budget, most)
    if safe < wanted then
      if read(budget.name, 'reservations') > 0 then return { 'wait', budget.name } end
      local hopeful = affordable(budget, budget.likelyInputTokens)
      output = math.min(output, safe * 2 >= math.min(hopeful, wanted) and safe or hopeful)
    end
  end

  local tokens, costUsd = most + output, (most * inputPrice + output * outputPrice) / 1e6
  for _, name in ipairs(names) do
    call('HINCRBY', base .. name, 'reservations', 1)
    call('HINCRBYFLOAT', base .. name, 'reservedTokens', tokens)
    call('HINCRBYFLOAT', base .. name, 'reservedCostUsd', costUsd)
  end
  keep(input.id, { budgets = names, tokens = tokens, costUsd = costUsd, outputTokens = output })
  return { 'held', output }
end

local verdict = decide()
if verdict[1] == 'wait' and verdict[2] == input.waitingAt then
  verdict[3] = waitAt(input.waitingAt, beatMs)
elseif input.waitingAt then
  leaveLine(input.waitingAt)
end
return verdict`,

  /** A hold that is gone was released before, or was charged in full when its node's lease ended. */
  release: `
local stored = call('HGET', myHolds, input.id)
if not stored then return end
local hold = cjson.decode(stored)
call('HDEL', myHolds, input.id)
if call('EXISTS', myHolds) == 0 then call('ZREM', holders, me) end
release(hold, input.used or hold)`,

  leave: 'leaveLine(input.limit)',

  coolDown: `
if now + input.ms <= read(input.lane, 'coolUntil') then return end
call('HSET', base .. input.lane, 'coolUntil', now + input.ms)
expireIfIdle(input.lane)
call('PUBLISH', channels .. 'cool-downs', cjson.encode({ from = me, name = input.name, ms = input.ms }))`,

  /**
   * Renews this node's lease, and charges what lapsed nodes held. If no node has been heard for a while, the fault may
   * have been Redis's, so every lease starts again.
   */
  beat: `
if call('EXISTS', holders) == 0 then return end
if call('EXISTS', base .. 'pulse') == 0 then
  for _, node in ipairs(call('ZRANGE', holders, 0, -1)) do call('ZADD', holders, 'GT', now + leaseMs, node) end
end
call('SET', base .. 'pulse', 1, 'PX', math.ceil(leaseMs / 2))
call('ZADD', holders, 'XX', now + leaseMs, me)
for _, node in ipairs(call('ZRANGEBYSCORE', holders, '-inf', now)) do
  for _, stored in ipairs(call('HVALS', base .. 'holds:' .. node)) do
    local hold = cjson.decode(stored)
    release(hold, hold)
  end
  call('DEL', base .. 'holds:' .. node)
  call('ZREM', holders, node)
end`,

  /** Gives the balance as it was. What is reserved outlasts a reset. */
  balance: `
local balance = call('HMGET', base .. input.budget, 'tokens', 'costUsd', 'reservedTokens', 'reservedCostUsd')
if input.reset then
  call('HDEL', base .. input.budget, 'tokens', 'costUsd')
  callFirst(input.budget)
end
return balance`,
};

export type Verdict =
  | [kind: 'held', outputTokens: number]
  | [kind: 'wait', budget: string, waitMs?: number]
  | [kind: 'spent', index: number, tokens: string | null, costUsd: string | null];

export type ScriptName = keyof typeof BODIES;

export const SCRIPTS = Object.entries(BODIES).map(([name, body]) => ({ name, lua: COMMON + body }));
