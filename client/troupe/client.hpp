// The C++ client of troupe. Link the CMake target troupe::client.
#pragma once

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace troupe {
class cluster_client;
} // namespace troupe

#pragma GCC visibility push(default)

namespace troupe::client {

/// One MessagePack value, which never changes and is cheap to copy. An accessor for another type
/// gives zero or nothing.
class data {
public:
  struct entry;

  /// Nil.
  data() = default;
  data(std::string_view text);
  data(const char* text) : data{std::string_view{text}} {}
  data(const std::string& text) : data{std::string_view{text}} {}
  template <class Number, std::enable_if_t<std::is_arithmetic_v<Number>, int> = 0>
  data(Number number) : data(from_number(static_cast<widest<Number>>(number))) {}
  template <class Count, class Unit>
  data(std::chrono::duration<Count, Unit> length)
      : data(std::chrono::ceil<std::chrono::milliseconds>(length).count()) {}
  template <class Duration>
  data(std::chrono::time_point<std::chrono::system_clock, Duration> time)
      : data(std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch())) {}
  /// A map, as in `{{"user", "u1"}, {"limit", 10}}`.
  data(std::initializer_list<entry> entries);

  static data map(const std::vector<entry>& entries);
  static data list(const std::vector<data>& items);
  /// Both throw a failure, unless they are given exactly one value.
  static data from_json(std::string_view json);
  static data from_packed(std::string packed);

  bool is_nil() const;
  bool boolean() const;
  std::int64_t integer() const;
  /// Of an integer too.
  double number() const;
  std::string text() const;

  /// How many items a list has, or entries a map.
  std::size_t size() const;
  std::vector<data> items() const;
  std::vector<entry> entries() const;
  /// Nil where there is none.
  data operator[](std::string_view key) const;
  data operator[](std::size_t index) const;

  std::string json() const;
  /// Its MessagePack, which lives as long as any copy of it.
  std::string_view packed() const { return packed_; }

private:
  friend struct trusted;

  template <class Number>
  using widest =
      std::conditional_t<std::is_same_v<Number, bool>, bool,
                         std::conditional_t<std::is_floating_point_v<Number>, double,
                                            std::conditional_t<std::is_signed_v<Number>, std::int64_t, std::uint64_t>>>;
  static data from_number(bool truth);
  static data from_number(double real);
  static data from_number(std::int64_t whole);
  static data from_number(std::uint64_t whole);
  data part(std::string_view packed) const;

  std::shared_ptr<const std::string> bytes_;
  std::string_view packed_ = "\xc0";
};

struct data::entry {
  entry(std::string name, data value) : key{std::move(name)}, content{std::move(value)} {}

  std::string key;
  data content;
};

/// The protocol's error codes.
enum class code : std::uint8_t {
  bad_request,
  not_found,
  denied,
  busy,
  unavailable,
  quota_exhausted,
  lease_lost,
  incomplete,
  outcome_unknown,
};

/// What any call may throw. `what` is the code's name, a colon and the message.
class failure : public std::runtime_error {
public:
  failure(client::code reason, const std::string& message, data details = {});

  client::code code() const { return code_; }
  const data& details() const { return details_; }

private:
  client::code code_;
  data details_;
};

/// A request whose answer is still to come. If it is destroyed first, it waits for the answer and drops it.
class [[nodiscard]] pending {
public:
  pending(pending&&) noexcept = default;
  pending& operator=(pending&& other) noexcept;
  ~pending();

  /// Waits for the result. It may be called once.
  data get();

private:
  friend class cluster;
  pending(std::shared_ptr<cluster_client> nodes, std::uint64_t id) : nodes_{std::move(nodes)}, id_{id} {}

  std::shared_ptr<cluster_client> nodes_;
  std::uint64_t id_;
};

/// A borrowed terminal, which is given back when this is destroyed.
class [[nodiscard]] lease {
public:
  lease(lease&&) noexcept = default;
  lease& operator=(lease&& other) noexcept;
  ~lease();

  std::string terminal_no() const { return granted_["terminal_no"].text(); }
  /// Gives the host's reply. A command is never sent twice.
  std::string send(std::string_view command);
  /// The same with other fields of `terminal.send`, and its whole result.
  data send(std::string_view command, const data& fields);
  void renew();
  /// Unlike the destructor, it throws if that fails.
  void release();

private:
  friend class cluster;
  lease(std::shared_ptr<cluster_client> nodes, data granted) : nodes_{std::move(nodes)}, granted_{std::move(granted)} {}

  std::shared_ptr<cluster_client> nodes_;
  data granted_;
};

struct options {
  /// Of any of the nodes, each as HOST:PORT.
  std::vector<std::string> addresses = {"127.0.0.1:7400"};
  std::string token = {};
  /// For TLS: a PEM file of authorities, or `system`.
  std::string ca = {};
  /// How long a request is tried again, from its first failure.
  std::chrono::milliseconds patience = std::chrono::seconds{10};
};

/// Connections to a cluster. One thread at a time may use it, with its leases and pending requests.
class cluster {
public:
  /// Connects, authenticates and fetches the shard map.
  explicit cluster(const options& given = {});
  cluster(cluster&&) noexcept = default;
  cluster& operator=(cluster&&) noexcept = default;
  ~cluster() = default;

  data call(std::string_view method, const data& fields = {}) { return queue(method, fields).get(); }
  /// Queued requests leave together, at the next wait for an answer or at `flush`.
  pending queue(std::string_view method, const data& fields = {});
  void flush();

  /// Takes the fields of `terminal.acquire`.
  lease acquire(const data& fields);

  /// The address that requests for a key, such as a user, go straight to.
  std::optional<std::string> owner_of(std::string_view key) const;

private:
  std::shared_ptr<cluster_client> nodes_;
};

} // namespace troupe::client

#pragma GCC visibility pop
