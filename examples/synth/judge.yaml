judges:
  default:
    base_url: "${env:JUDGE_URL}"
    model: "${env:JUDGE_MODEL:-my-model}"
