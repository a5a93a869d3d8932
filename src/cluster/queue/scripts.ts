/**
 * The board's operations, each of them atomic and safe to repeat. The first argument of each is the keys' prefix.
 *
 *   turn:REF         hash   a turn: its job, orders and holder, and then, for a while, its result
 *   line:LINE        list   a session's turns in order, each as "REF TICKET"
 *   unrung           zset   turns whose line may have no BullMQ job yet, as "LINE TICKET", by time
 *   totals           hash   the turns in all lines, and the bytes of those that have not ended
 *   approvals:AGENT  hash   the calls that wait for a decision
 *   litter           zset   sessions that are to be deleted from the store, by time
 */
const COMMON = `
local call, base = redis.call, ARGV[1]
local totals = base .. 'totals'

local function now()
  local time = call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

local function turnKey(ref) return base .. 'turn:' .. ref end

local function words(text) return string.gmatch(text or '', '%S+') end

local function addWord(turn, field, word)
  local known = call('HGET', turn, field) or ' '
  if not string.find(known, ' ' .. word .. ' ', 1, true) then call('HSET', turn, field, known .. word .. ' ') end
end

local function withdrawApprovals(turn)
  local agent, ids = unpack(call('HMGET', turn, 'agent', 'approvals'))
  if not ids then return end
  for id in words(ids) do call('HDEL', base .. 'approvals:' .. agent, id) end
  call('HDEL', turn, 'approvals')
end

local function conclude(ref, result)
  local turn = turnKey(ref)
  local size, keepMs, followers, orders = unpack(call('HMGET', turn, 'size', 'keepMs', 'followers', 'orders'))
  withdrawApprovals(turn)
  for index = 1, tonumber(orders) or 0 do call('HDEL', turn, 'order:' .. index) end
  call('HDEL', turn, 'isOpen', 'job', 'followers')
  call('HSET', turn, 'result', result)
  call('PEXPIRE', turn, keepMs)
  call('HINCRBY', totals, 'bytes', -size)
  for client in words(followers) do
    call('PUBLISH', base .. 'inbox:' .. client, '{"ref":"' .. ref .. '","result":' .. result .. '}')
  end
end

-- Gives the order's number, or false if the turn has no room for it.
local function addOrder(ref, ticket, order)
  local turn = turnKey(ref)
  local known, size, node = unpack(call('HMGET', turn, 'sent:' .. ticket, 'size', 'node'))
  if known then return tonumber(known) end
  local cost = #order + 128
  if size + cost > 2 ^ 27 then return false end
  call('HINCRBY', turn, 'size', cost)
  call('HINCRBY', totals, 'bytes', cost)
  local index = call('HINCRBY', turn, 'orders', 1)
  call('HSET', turn, 'order:' .. index, order, 'sent:' .. ticket, index)
  if node then call('PUBLISH', base .. 'inbox:' .. node, ref) end
  return index
end

local function ordersAfter(turn, taken)
  local orders = {}
  for index = taken + 1, tonumber(call('HGET', turn, 'orders')) or 0 do
    orders[#orders + 1] = call('HGET', turn, 'order:' .. index)
  end
  return orders
end

local function isHeldBy(turn, token)
  return call('HGET', turn, 'holder') == token and call('HEXISTS', turn, 'result') == 0
end

-- Gives false for a lock that has lapsed, or passed to another node.
local function leaseLeft(lock, token)
  return call('GET', lock) == token and call('PTTL', lock)
end
`;

const OPERATIONS = {
  submit: `
local client, keepMs, maxTurns, maxBytes = ARGV[2], ARGV[3], tonumber(ARGV[4]), tonumber(ARGV[5])
local time, replies = now(), {}

local function submit(ref, line, ticket, agent, head, timeoutMs, isFollowed, read, job)
  local turn = turnKey(ref)
  local known, result, knownHead = unpack(call('HMGET', turn, 'ticket', 'result', 'head'))
  if result and known == ticket then return { 'ended', result } end
  if known and not result and knownHead ~= head then return { 'taken' } end
  -- An id that is sent again after its turn has ended goes to a node, since the store has the last word on it.
  if result or not known then
    local turns, bytes = unpack(call('HMGET', totals, 'turns', 'bytes'))
    if (tonumber(turns) or 0) >= maxTurns then return { 'full', 'maxQueuedTurns' } end
    if (tonumber(bytes) or 0) + #job > maxBytes then return { 'full', 'maxQueuedBytes' } end
    -- A Redis that is out of memory refuses a script only at its first write, and only if that adds data.
    call('HINCRBY', totals, 'turns', 1)
    call('HINCRBY', totals, 'bytes', #job)
    if result then call('DEL', turn) end
    call('HSET', turn, 'isOpen', 1, 'ticket', ticket, 'agent', agent, 'head', head, 'job', job, 'size', #job, 'keepMs', keepMs)
    if timeoutMs ~= '' then call('HSET', turn, 'deadline', time + timeoutMs) end
    if call('RPUSH', base .. 'line:' .. line, ref .. ' ' .. ticket) == 1 then
      call('ZADD', base .. 'unrung', time, line .. ' ' .. ticket)
    end
  end
  if isFollowed == '1' then addWord(turn, 'followers', client) end
  if read ~= '' then addOrder(ref, ticket, read) end
  if known and not result and known ~= ticket then return { 'joined' } end
  return { call('ZSCORE', base .. 'unrung', line .. ' ' .. ticket) and 'unrung' or 'queued' }
end

for at = 6, #ARGV, 9 do replies[#replies + 1] = submit(unpack(ARGV, at, at + 8)) end
return replies`,

  follow: `
local turn = turnKey(ARGV[2])
local head, result = unpack(call('HMGET', turn, 'head', 'result'))
if head and not result then addWord(turn, 'followers', ARGV[3]) end
return head`,

  results: `
local results = {}
for at = 2, #ARGV do
  local head, result = unpack(call('HMGET', turnKey(ARGV[at]), 'head', 'result'))
  results[at - 1] = result or (head and 'open' or 'unknown')
end
return results`,

  release: `
local turn = turnKey(ARGV[2])
if call('HEXISTS', turn, 'isOpen') == 1 then call('HSET', turn, 'keepMs', ARGV[3]) else call('PEXPIRE', turn, ARGV[3]) end`,

  order: `
local ref, ticket, order, resultIfWaiting = ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local turn = turnKey(ref)
local head, result, holder, known = unpack(call('HMGET', turn, 'head', 'result', 'holder', 'sent:' .. ticket))
if known then return { holder and 'sent' or 'waiting', tonumber(known) } end
if not head or result then return { 'late' } end
if not holder and resultIfWaiting ~= '' then
  conclude(ref, resultIfWaiting)
  return { 'waiting' }
end
local index = addOrder(ref, ticket, order)
return index and { holder and 'sent' or 'waiting', index } or { 'full' }`,

  claim: `
local line, lock, token, node = base .. 'line:' .. ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local leaseMs = leaseLeft(lock, token)
if not leaseMs then return { 'lapsed' } end
-- A turn that ended while it waited is still in its line. A long run of those is cleared in parts.
for _ = 1, 1000 do
  local first = call('LINDEX', line, 0)
  if not first then return { 'empty' } end
  local ref, ticket = string.match(first, '(%S+) (%S+)')
  local turn = turnKey(ref)
  local known, job, deadline, holder = unpack(call('HMGET', turn, 'ticket', 'job', 'deadline', 'holder'))
  if known == ticket and job then
    local attempt = call('HINCRBY', turn, 'attempt', holder == token and 0 or 1)
    call('HSET', turn, 'holder', token, 'node', node)
    withdrawApprovals(turn)
    return { 'claimed', ref, job, attempt, leaseMs, deadline and deadline - now(), ordersAfter(turn, 0) }
  end
  call('LPOP', line)
  call('HINCRBY', totals, 'turns', -1)
end
return { 'again' }`,

  lease: `return leaseLeft(ARGV[2], ARGV[3])`,

  orders: `
local turn = turnKey(ARGV[2])
return isHeldBy(turn, ARGV[3]) and ordersAfter(turn, tonumber(ARGV[4])) or {}`,

  answer: `
local turn = turnKey(ARGV[2])
if call('HGET', turn, 'holder') == ARGV[3] then call('HSETNX', turn, 'answer:' .. ARGV[4], ARGV[5]) end`,

  postApproval: `
local turn = turnKey(ARGV[2])
if not isHeldBy(turn, ARGV[3]) then return end
addWord(turn, 'approvals', ARGV[4])
call('HSET', base .. 'approvals:' .. call('HGET', turn, 'agent'), ARGV[4], ARGV[5])`,

  finish: `
local ref, line, token, result, litter = ARGV[2], base .. 'line:' .. ARGV[3], ARGV[4], ARGV[5], ARGV[6]
local isUnheard = false
if isHeldBy(turnKey(ref), token) then
  isUnheard = call('HEXISTS', turnKey(ref), 'followers') == 0
  -- The first write takes data away, so that a Redis that is out of memory lets the turn end.
  call('LPOP', line)
  call('HINCRBY', totals, 'turns', -1)
  conclude(ref, result)
  if litter ~= '' then call('ZADD', base .. 'litter', now(), litter) end
end
return { call('LLEN', line), isUnheard and 1 or 0 }`,

  overdue: `return call('ZRANGEBYSCORE', base .. ARGV[2], '-inf', now() - ARGV[3], 'LIMIT', 0, 1000)`,
};

export type ScriptName = keyof typeof OPERATIONS;

export const SCRIPTS = Object.entries(OPERATIONS).map(([name, lua]) => ({ name, lua: COMMON + lua }));
