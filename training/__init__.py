"""Train the network that finds tubes, on simulated pictures alone. See docs/network.md."""
