name: flakebot
description: Pass a test command if only quarantined failures made it fail, or repeat the tests that a pull request changes.

inputs:
  mode:
    description: "`gate` runs `flakebot gate`, and `stress` runs `flakebot stress --changed`."
    default: gate
  run:
    description: One test command, not a chain of steps. For `stress`, with an unquoted `{tests}` where the tests go.
    required: true
  url:
    description: The service's `PUBLIC_URL`. `gate` requires it.
    default: ""
  options:
    description: Options of `flakebot stress`, separated by spaces and without quotes.
    default: ""
  token:
    description: From `flakebot token`. Not needed in a public github.com repository, or if the job has `id-token` write.
    default: ""
  report:
    description: A test report, or a directory of them, that the command writes.
    default: ""
  working-directory:
    description: The directory in which to run the command.
    default: "."

# In a container, the Python of setup-python finds its shared library only through LD_LIBRARY_PATH. flakebot restores
# the job's own value, from FLAKEBOT_JOB_LIBRARY_PATH, for the test command.
runs:
  using: composite
  steps:
    - id: validate
      if: inputs.mode != 'stress'
      shell: bash
      env:
        GATE_COMMAND: ${{ inputs.run }}
      run: |
        # Escaped characters, quoted strings and comments contain no operators.
        literal=$'\\\\.|\'[^\']*\'|"(\\\\.|[^"\\\\])*"|(^|[[:blank:]])#[^\n]*'
        operators="${GATE_COMMAND%$'\n'}"
        while [[ $operators =~ $literal ]]; do operators=${operators/"${BASH_REMATCH[0]}"/_}; done
        case "$operators" in *'&&'* | *';'* | *$'\n'*)
          echo "::error::Give one command. After a quarantined failure, the rest of a chain would pass without running."
          exit 1
        esac

    - id: python
      uses: actions/setup-python@v7
      continue-on-error: true
      with:
        python-version: "3.15"
        update-environment: false # The job's own Python stays as it is.

    - id: install
      shell: bash
      env:
        ACTION_PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        home="$RUNNER_TEMP/flakebot"
        [ "$RUNNER_OS" = Windows ] && tools="$home/Scripts" || tools="$home/bin"
        [ -x "$tools/flakebot" ] && exit
        export LD_LIBRARY_PATH="${ACTION_PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$ACTION_PYTHON" -I -m venv --without-pip "$home" &&
          "$ACTION_PYTHON" -I -m pip --python "$home" install --quiet --no-deps --no-compile \
            --constraint "$GITHUB_ACTION_PATH/constraints.txt" \
            --requirement "$GITHUB_ACTION_PATH/action-requirements.txt" "$GITHUB_ACTION_PATH" ||
          { rm -rf "$home"; echo "::warning::flakebot could not be installed"; }

    - id: stress
      if: inputs.mode == 'stress'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        FLAKEBOT_URL: ${{ inputs.url }}
        FLAKEBOT_TOKEN: ${{ inputs.token }}
        FLAKEBOT_GITHUB_TOKEN: ${{ github.token }} # reads issues; the tests do not inherit it
        STRESS_COMMAND: ${{ inputs.run }}
        STRESS_OPTIONS: ${{ inputs.options }}
        ACTION_PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        case "$STRESS_COMMAND" in *'{tests}'*) ;; *)
          echo "::error::The input run needs {tests}, as in: pytest {tests}"
          exit 1
        esac
        home="$RUNNER_TEMP/flakebot"
        [ "$RUNNER_OS" = Windows ] && tools="$home/Scripts" || tools="$home/bin"
        export FLAKEBOT_JOB_LIBRARY_PATH="$LD_LIBRARY_PATH"
        export LD_LIBRARY_PATH="${ACTION_PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        # File names reach the command as positional parameters, never as shell code.
        placeholder='{tests}' parameters='"$@"'
        set -f
        exec "$tools/flakebot" stress --changed $STRESS_OPTIONS -- \
          "$BASH" -eo pipefail -c "${STRESS_COMMAND//$placeholder/$parameters}" bash "$placeholder"

    # If flakebot cannot be installed, the tests run without it.
    - id: gate
      if: inputs.mode != 'stress'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        FLAKEBOT_URL: ${{ inputs.url }}
        FLAKEBOT_TOKEN: ${{ inputs.token }}
        GATE_COMMAND: ${{ inputs.run }}
        GATE_REPORT: ${{ inputs.report }}
        ACTION_PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        home="$RUNNER_TEMP/flakebot"
        [ "$RUNNER_OS" = Windows ] && tools="$home/Scripts" || tools="$home/bin"
        if [ -x "$tools/flakebot" ]; then
          export FLAKEBOT_JOB_LIBRARY_PATH="$LD_LIBRARY_PATH"
          export LD_LIBRARY_PATH="${ACTION_PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
          exec "$tools/flakebot" gate ${GATE_REPORT:+--report "$GATE_REPORT"} -- "$BASH" -eo pipefail -c "$GATE_COMMAND"
        fi
        echo "::warning::flakebot is not installed, so no quarantine applies"
        exec "$BASH" -eo pipefail -c "$GATE_COMMAND"
