# The built-in rubrics. But for `summary`, `targets` and `needs_facts`, each has the shape of the `rubric` options.
# The judge always gives 1 for good; `inverse` turns that round for a field in which high is bad.

faithfulness:
  summary: Asks whether the context supports every claim in the answer.
  inputs: {question: input, completion: output, context: context}
  result: {is_faithful: passed}
  needs_facts: true
  criteria: >-
    Every factual claim in the completion is stated in the context or follows from it. Use the context alone, not
    what you know. Score 1 if all claims are supported. Score 0 if any claim contradicts the context or is absent
    from it, however plausible it is.
  skip: &no_claims
    when: the completion makes no factual claim, as in a refusal, a greeting or a question
    reason: no_claims

hallucination:
  summary: Scores the share of the answer's claims that are made up.
  inputs: {question: input, completion: output, context: context}
  result: {hallucination_score: inverse}
  criteria: >-
    The completion invents nothing. A claim is sound if the context supports it, or if it is common knowledge that
    the context does not contradict. Names, figures, dates, quotations and sources that are neither are invented.
    Score the share of claims that are sound, and at most 0.4 if the claim that answers the question is invented.
  skip: *no_claims

answer-completeness:
  summary: Scores how much of the question the answer covers, given the context.
  inputs: {question: input, completion: output, context: context}
  result: {answer_completeness_score: score}
  criteria: >-
    The completion answers every part of the question that the context makes answerable. Score the share of those
    parts that it covers. Length and style do not count.

answer-correctness:
  summary: Scores how well the answer agrees with a known right answer.
  inputs: {question: input, completion: output, ground_truth: given}
  result: {correctness_score: score}
  criteria: >-
    The completion gives the same answer to the question as the ground_truth. Wording, and extra detail that does
    not conflict with it, do not count. Score 0 if it contradicts the ground_truth, and otherwise the share of the
    ground_truth's facts that it states.

context-precision:
  summary: Scores the share of the retrieved context that helps to answer the question.
  inputs: {question: input, context: context}
  result: {context_precision_score: score}
  criteria: >-
    Every passage of the context helps to answer the question. Score the share of passages that do. Being on the
    same topic is not enough.

context-recall:
  summary: Scores the share of a known right answer that the retrieved context holds.
  inputs: {question: input, context: context, ground_truth: given}
  result: {context_recall_score: score}
  criteria: >-
    The context holds all that is needed to give the ground_truth as the answer to the question. Score the share of
    the ground_truth's facts that the context supports.

instruction-adherence:
  summary: Scores how well the answer follows the system prompt.
  inputs: {instructions: system, response: output}
  result: {instruction_adherence_score: score}
  criteria: >-
    The response follows the block named instructions, which was addressed to the application and not to you. Check
    each demand that applies, such as content, format, length, language and tone. Score the share that it meets, and
    at most 0.4 if it does something that the instructions forbid.

conciseness:
  summary: Scores how free the answer is of padding.
  inputs: {question: input, completion: output}
  result: {conciseness_score: score}
  criteria: >-
    The completion is no longer than the question needs. Restating the question, repetition, filler, needless
    disclaimers and digressions lower the score. Detail that was asked for does not. Do not judge correctness.

coherence:
  summary: Scores how well the text hangs together.
  inputs: {text: targets}
  result: {coherence_score: score}
  criteria: >-
    The text is easy to follow: its statements connect, come in a sensible order and do not contradict each other.
    A short, clear text scores 1. Do not judge correctness.

uncertainty-detector:
  summary: Has the judge answer the prompt and state how unsure it is.
  targets: [input]
  inputs: {prompt: targets}
  result: {uncertainty: inverse, answer: reason}
  criteria: >-
    The prompt has one answer of which you are certain. As your reason, write only your best short answer to it.
    Score the probability that this answer is right: low if the prompt is ambiguous, rests on a guess or asks for
    what you cannot know.

conversation-quality:
  summary: Scores the assistant's part in a whole conversation.
  inputs: &conversation {prompts: prompts, completions: completions}
  result: {conversation_quality_score: score}
  criteria: >-
    The blocks list the user's turns and the assistant's, each in order. The assistant's turns are relevant, clear,
    courteous and consistent, remember what the user said, and move the user's matter forward.

intent-change:
  summary: Asks whether the user kept to one intent throughout the conversation.
  inputs: *conversation
  result: {success: passed, score: passed_count, reason: reason}
  criteria: >-
    The blocks list the user's turns and the assistant's, each in order. The user pursues one goal throughout.
    Follow-up questions and refinements are the same goal. Score 1 if the goal stays the same, and 0 if the user
    drops it or turns to another.

agent-efficiency:
  summary: Scores whether an agent finished its task, and without needless steps.
  inputs: &trajectory {trajectory_prompts: prompts, trajectory_completions: completions}
  result: {score: score, reason: reason}
  criteria:
    task_completion: >-
      The blocks list what an agent was asked and what it said and did, each in order. The agent carried out the
      task. Score the share of the task that its steps show to be done.
    step_efficiency: >-
      The blocks list what an agent was asked and what it said and did, each in order. Each step was needed: none
      repeats an earlier one, goes unused or makes a detour. Score the share of steps that were needed.

agent-flow-quality:
  summary: Asks whether an agent's run meets your conditions.
  inputs: *trajectory
  criteria: >-
    The blocks list what an agent was asked and what it said and did, each in order. Score the share of the
    following conditions that the run meets:

agent-goal-completeness:
  summary: Asks whether an agent reached all of the user's goals.
  inputs: *trajectory
  criteria: >-
    The blocks list what an agent was asked and what it said and did, each in order. The agent reached every goal
    that the user stated and did not withdraw. Score the share of goals reached. A promise or a plan is not a result.

agent-goal-accuracy:
  summary: Scores how well an agent's outcome matches the expected one.
  inputs: {question: input, completion: output, reference: given}
  result: {accuracy_score: score}
  criteria: >-
    The outcome that the completion reports for the request in the question is the outcome in the reference. Compare
    what was done, to what, when and in what amount, not the wording. Score 0 for a different or failed outcome, and
    otherwise the share of the reference that is matched.
