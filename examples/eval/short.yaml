policies:
  short:
    guards:
      - pii-detector
      - evaluator: word-count
        pass_when: {lte: 8}
