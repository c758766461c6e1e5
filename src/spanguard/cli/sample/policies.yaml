# The policies of `spanguard demo --serve`.
policies:
  safety:
    guards:
      - evaluator: pii-detector
      - evaluator: secrets-detector
      - evaluator: prompt-injection
  support-style:
    match: {service: support-*}
    guards:
      - name: short-answer
        evaluator: word-count
        pass_when: {lte: 100}
