#include "schemas/script.hpp"

#include "schemas/text.hpp"

#include <lua.hpp>

#include <memory>
#include <utility>

namespace troupe {
namespace {

/// Takes away what reaches outside, what could catch or outlive the time limit, and what could run
/// for long in C, where the limit is not looked at.
constexpr std::string_view prelude = R"lua(
for _, name in ipairs{'dofile', 'loadfile', 'load', 'print', 'warn', 'pcall', 'xpcall', 'collectgarbage', 'setmetatable', 'getmetatable'} do
  _G[name] = nil
end
table.move, string.dump = nil, nil
local rep = string.rep
function string.rep(text, count, between)
  return rep(text, count < 1 << 24 and count or error('string.rep: too many', 2), between)
end
)lua";

constexpr int deepest_table = 8;

/// How many parts of a pattern can match texts of several lengths.
int count_repeats(std::string_view pattern) {
  int repeats = 0;
  bool is_in_set = false;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const char letter = pattern[at];
    if (!is_in_set && pattern.substr(at).starts_with("%b")) {
      ++repeats;
      at += 3;
    } else if (letter == '%') {
      ++at;
    } else if (letter == '[' || letter == ']') {
      is_in_set = letter == '[';
    } else if (!is_in_set && (letter == '*' || letter == '+' || letter == '?' || letter == '-')) {
      ++repeats;
    }
  }
  return repeats;
}

/// Stands for one of the functions that match patterns, during which the time limit is not looked at. Its
/// upvalues are that function and its name.
int match_if_quick(lua_State* lua) {
  std::size_t size = 0;
  std::size_t pattern_size = 0;
  luaL_checklstring(lua, 1, &size);
  const char* pattern = luaL_checklstring(lua, 2, &pattern_size);
  const char* name = lua_tostring(lua, lua_upvalueindex(2));
  const bool is_literal = std::string_view{name} == "find" && lua_toboolean(lua, 4) != 0;
  // To gmatch, a caret is only a caret.
  const bool is_anchored = *pattern == '^' && std::string_view{name} != "gmatch";
  const int choices = is_literal ? 1 : count_repeats({pattern, pattern_size}) + (is_anchored ? 0 : 1);
  auto steps = static_cast<double>(pattern_size);
  for (int choice = 1; choice <= choices; ++choice)
    steps *= (static_cast<double>(size) + choice) / choice;
  if (steps > 2e9)
    luaL_error(lua, "string.%s: this pattern could take too long on text of this length", name);
  return lua_tocfunction(lua, lua_upvalueindex(1))(lua);
}

void push_value(lua_State* lua, value given) {
  luaL_checkstack(lua, 4, nullptr);
  if (given.is_map()) {
    lua_createtable(lua, 0, static_cast<int>(given.size()));
    for (const auto [key, content] : given.members()) {
      push_value(lua, key);
      push_value(lua, content);
      lua_rawset(lua, -3);
    }
  } else if (given.is_list()) {
    lua_createtable(lua, static_cast<int>(given.size()), 0);
    lua_Integer index = 0;
    for (const value item : given.items()) {
      push_value(lua, item);
      lua_rawseti(lua, -2, ++index);
    }
  } else if (given.is_string()) {
    lua_pushlstring(lua, given.text().data(), given.text().size());
  } else if (given.is_integer() && given.number() < 0x1p63L) {
    lua_pushinteger(lua, given.integer());
  } else if (given.is_number()) {
    lua_pushnumber(lua, static_cast<double>(given.number()));
  } else if (given.is_boolean()) {
    lua_pushboolean(lua, given.boolean() ? 1 : 0);
  } else {
    lua_pushnil(lua);
  }
}

void put_top(packer& out, lua_State* lua, int depth);

void put_table(packer& out, lua_State* lua, int depth) {
  if (depth > deepest_table)
    luaL_error(lua, "its result is nested too deeply");
  const auto length = static_cast<lua_Integer>(lua_rawlen(lua, -1));
  std::size_t members = 0;
  for (lua_pushnil(lua); lua_next(lua, -2) != 0; lua_pop(lua, 1))
    ++members;
  if (std::cmp_equal(members, length)) {
    out.list(members);
    for (lua_Integer index = 1; index <= length; ++index) {
      lua_rawgeti(lua, -1, index);
      put_top(out, lua, depth + 1);
    }
    return;
  }
  out.map(members);
  for (lua_pushnil(lua); lua_next(lua, -2) != 0; put_top(out, lua, depth + 1)) {
    lua_pushvalue(lua, -2);
    // A number becomes its text, as JSON needs.
    if (lua_tostring(lua, -1) == nullptr)
      luaL_error(lua, "its result has a %s for a key", luaL_typename(lua, -1));
    put_top(out, lua, depth + 1);
  }
}

/// Packs the value on top of the stack, and pops it.
void put_top(packer& out, lua_State* lua, int depth) {
  luaL_checkstack(lua, 4, nullptr);
  if (out.size() > mib)
    luaL_error(lua, "its result is larger than 1 MiB");
  std::size_t size = 0;
  switch (lua_type(lua, -1)) {
  case LUA_TNIL: out.put(std::nullopt); break;
  case LUA_TBOOLEAN: out.put(lua_toboolean(lua, -1) != 0); break;
  case LUA_TNUMBER:
    lua_isinteger(lua, -1) != 0 ? out.put(lua_tointeger(lua, -1)) : out.put(lua_tonumber(lua, -1));
    break;
  case LUA_TTABLE: put_table(out, lua, depth); break;
  case LUA_TSTRING: {
    const char* text = lua_tolstring(lua, -1, &size);
    out.put(std::string_view{text, size});
    break;
  }
  default: luaL_error(lua, "its result holds a %s", luaL_typename(lua, -1));
  }
  lua_pop(lua, 1);
}

/// Time on this thread's processor, so that a busy machine does not fail a quick function.
std::chrono::nanoseconds thread_time() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return std::chrono::seconds{used.tv_sec} + std::chrono::nanoseconds{used.tv_nsec};
}

/// One interpreter, with one function on its stack. For one thread.
class sandbox {
public:
  /// Throws a refusal.
  explicit sandbox(const std::string& source) {
    lua_State* lua = lua_.get();
    for (const auto& [name, open] : {std::pair<const char*, lua_CFunction>{"_G", luaopen_base},
                                     {"string", luaopen_string},
                                     {"table", luaopen_table},
                                     {"math", luaopen_math},
                                     {"utf8", luaopen_utf8}})
      luaL_requiref(lua, name, open, 1);
    lua_getglobal(lua, "string");
    for (const char* name : {"find", "match", "gmatch", "gsub"}) {
      lua_getfield(lua, -1, name);
      lua_pushstring(lua, name);
      lua_pushcclosure(lua, match_if_quick, 2);
      lua_setfield(lua, -2, name);
    }
    lua_settop(lua, 0);
    if (luaL_loadbufferx(lua, prelude.data(), prelude.size(), "=sandbox", "t") != LUA_OK ||
        lua_pcall(lua, 0, 0, 0) != LUA_OK || luaL_loadbufferx(lua, source.data(), source.size(), "=lua", "t") != LUA_OK)
      refuse("{}", printable(lua_tostring(lua, -1)));
    lua_sethook(lua, check_time, LUA_MASKCOUNT, 100);
  }
  sandbox(const sandbox&) = delete;
  sandbox& operator=(const sandbox&) = delete;
  ~sandbox() = default;

  std::string call(value argument, bool gives_argument) {
    lua_State* lua = lua_.get();
    argument_ = argument;
    gives_argument_ = gives_argument;
    result_.clear();
    started_ = read_steady_clock();
    working_since_.reset();
    is_late_ = false;
    lua_settop(lua, 1);
    lua_pushcfunction(lua, run);
    lua_pushvalue(lua, 1);
    const int status = lua_pcall(lua, 1, 0, 0);
    if (status == LUA_OK)
      return std::string{result_.bytes()};
    if (status == LUA_ERRMEM)
      refuse("lua: it needs more than {}", format_bytes(script::memory_limit));
    refuse(is_late_ ? error_code::busy : error_code::bad_request, "{}",
           lua_type(lua, -1) == LUA_TSTRING ? printable(std::string_view{lua_tostring(lua, -1)}.substr(0, 500))
                                            : "lua: it raised an error");
  }

private:
  static sandbox& owner_of(lua_State* lua) {
    void* self = nullptr;
    lua_getallocf(lua, &self);
    return *static_cast<sandbox*>(self);
  }

  static int run(lua_State* lua) {
    sandbox& self = owner_of(lua);
    // Globals of its own, so that what it saw of one user or caller does not reach the next.
    lua_createtable(lua, 0, 1);
    lua_pushvalue(lua, -1);
    lua_setfield(lua, -2, "_G");
    if (luaL_newmetatable(lua, "globals") != 0) {
      lua_pushglobaltable(lua);
      lua_setfield(lua, -2, "__index");
    }
    lua_setmetatable(lua, -2);
    lua_setupvalue(lua, 1, 1);
    push_value(lua, self.argument_);
    lua_insert(lua, 1);
    lua_pushvalue(lua, 1);
    lua_call(lua, 1, 1);
    put_top(self.result_.list(self.gives_argument_ ? 2 : 1), lua, 0);
    if (self.gives_argument_)
      put_top(self.result_, lua, 0);
    return 0;
  }

  static void check_time(lua_State* lua, lua_Debug* /*place*/) {
    sandbox& self = owner_of(lua);
    // The thread's own clock takes a system call, which a quick function never needs.
    if (read_steady_clock() < self.started_ + 1ms)
      return;
    if (!self.working_since_)
      self.working_since_ = thread_time();
    self.is_late_ = thread_time() - *self.working_since_ > script::time_limit;
    if (self.is_late_)
      luaL_error(lua, "it ran for more than %d ms", static_cast<int>(script::time_limit.count()));
  }

  static void* allocate(void* owner, void* block, std::size_t old_size, std::size_t new_size) {
    std::size_t& used = static_cast<sandbox*>(owner)->bytes_;
    const std::size_t after = used - (block == nullptr ? 0 : old_size) + new_size;
    if (after > script::memory_limit && after > used)
      return nullptr;
    used = after;
    if (new_size > 0)
      return std::realloc(block, new_size);
    std::free(block);
    return nullptr;
  }

  std::size_t bytes_ = 0;
  std::unique_ptr<lua_State, void (*)(lua_State*)> lua_{lua_newstate(allocate, this), lua_close};
  value argument_;
  bool gives_argument_ = false;
  packer result_;
  instant started_;
  std::optional<std::chrono::nanoseconds> working_since_;
  bool is_late_ = false;
};

} // namespace

script::script(const field& given, std::string_view argument_name)
    : source_{fmt::format("local {} = ...; {}", argument_name, given.text())} {
  try {
    const sandbox compiled{source_};
  } catch (const refusal& problem) {
    given.fail(problem.what());
  }
}

std::string script::call(value argument, bool gives_argument) const {
  thread_local std::map<std::string, sandbox, std::less<>> sandboxes;
  if (sandboxes.size() > 32 && !sandboxes.contains(source_))
    sandboxes.clear();
  try {
    return sandboxes.try_emplace(source_, source_).first->second.call(argument, gives_argument);
  } catch (const refusal&) {
    // It may have filled its globals.
    sandboxes.erase(source_);
    throw;
  }
}

} // namespace troupe
