"""What gateways ask of a region: logins, connections, and the commands of clients."""
