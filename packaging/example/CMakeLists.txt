cmake_minimum_required(VERSION 3.22)
project(example CXX)

find_package(troupe REQUIRED)
add_executable(example main.cpp)
target_link_libraries(example PRIVATE troupe::client)
