"""What the server and the client share below the protocol: framing, addresses and socket logs."""
