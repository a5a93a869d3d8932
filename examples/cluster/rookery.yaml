maxActiveTurns: 256

agents:
  support:
    systemPrompt: You answer questions about orders. Be brief.
