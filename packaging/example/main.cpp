#include <troupe/client.hpp>

#include <iostream>

using troupe::client::data;

int main(int count, char** arguments) try {
  troupe::client::cluster cluster{{{count > 1 ? arguments[1] : "127.0.0.1:7400"}}};
  const data event{{"id", "e1"}, {"user", "u1"}, {"action", "view"}};
  cluster.call("event.put", {{"events", data::list({event})}});
  for (const auto& [name, figure] : cluster.call("profile.get", {{"user", "u1"}})["features"].entries())
    std::cout << name << ": " << figure.json() << '\n';
} catch (const troupe::client::failure& problem) {
  std::cerr << problem.what() << '\n';
  return 1;
}
