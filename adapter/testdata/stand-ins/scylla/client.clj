(ns scylla.client
  "Stands in for the client of ScyllaDB's Jepsen test, which its nemesis loads and never calls.")
