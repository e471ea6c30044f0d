openapi: 3.0.3
info:
  title: ringonce admin API
  version: "1"
  description: |
    The API with which operators inspect ringonce and decide about dead letters. Any process answers for the whole installation.
    A user with the role `viewer` may GET, and an `operator` may also POST. Later releases may add fields and values.
    Each request reads the partition count anew, so an answer covers the partitions that a growth has added, and a `next` from before a growth stays good.

    These words are used throughout:

    - An **event** is something that happened in a call. A provider may send several **copies** of one event, and they share an idempotency key.
    - An **effect** is what ringonce emits, exactly once, for an event. A **delivery** is one effect on its way to one destination.
    - A **dead letter** is a record or a delivery that waits for a person. Approving it **redrives** it, which means trying it again.
      If that fails, the dead letter opens again in a new **round**.
    - A **scope** is the tenant, provider, account and environment that a call belongs to.
    - An **operation** is a call to one of your tools. A repeated request with the same idempotency key does not run it again.
  license: {name: Apache-2.0}
security: [{token: []}]
paths:
  /v1/status:
    get:
      operationId: getStatus
      summary: Partitions, owners, lag, destinations and dead letters
      responses:
        "200":
          description: The status. Its counts leave out the partitions that are listed under `unavailable`.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/calls/{call_sid}:
    get:
      operationId: getTimeline
      summary: What happened to a call
      parameters: [{name: call_sid, in: path, required: true, schema: {type: string}}]
      responses:
        "200":
          description: The timeline.
          content: {application/json: {schema: {$ref: "#/components/schemas/Timeline"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/calls/{call_sid}/erase:
    post:
      operationId: eraseCall
      summary: Erase a call's personal data
      description: >-
        This removes the call's personal data from the state, and keeps what stops a double charge and what usage needs.
        It is safe to repeat. Check the answer's `state`: only `erased` means that the erasure is complete.
        If the partitions grow meanwhile, the status is 503, so send the request again.
      parameters: [{name: call_sid, in: path, required: true, schema: {type: string}}]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                dry_run: {type: boolean, description: "Say what an erasure would do, and change nothing."}
                why: {$ref: "#/components/schemas/Why"}
      responses:
        "200":
          description: What the erasure does, and by when the rest of the call's data is gone.
          content: {application/json: {schema: {$ref: "#/components/schemas/Erasure"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/keys/{key}:
    get:
      operationId: getTimelineOfKey
      summary: What happened to the call that an idempotency key belongs to
      parameters: [{name: key, in: path, required: true, schema: {type: string}}]
      responses:
        "200":
          description: The timeline. Its `call_sid` is empty, because the key leads only to a hash of the call's id.
          content: {application/json: {schema: {$ref: "#/components/schemas/Timeline"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/effects/{id}:
    get:
      operationId: getEffect
      summary: An effect, its state at each destination, and what happened to its call
      description: >-
        No index of effect ids is stored, so this searches the state of every partition. It answers 404 only after a complete
        search, and 503 if a partition did not answer or the search did not finish within 45 s.
      parameters: [{name: id, in: path, required: true, description: Spaces and quotes around the id are ignored., schema: {type: string}}]
      responses:
        "200":
          description: The effect, with its call's timeline.
          content: {application/json: {schema: {$ref: "#/components/schemas/FoundEffect"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/me:
    get:
      operationId: getMe
      summary: The user whose token made this request
      responses:
        "200":
          description: The user.
          content: {application/json: {schema: {$ref: "#/components/schemas/Me"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/sign-in:
    get:
      operationId: getSignInOptions
      summary: Whether the console has single sign-on
      security: []
      responses:
        "200":
          description: The options.
          content: {application/json: {schema: {$ref: "#/components/schemas/SignInOptions"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/sign-in/start:
    post:
      operationId: startSignIn
      summary: Begin a single sign-on
      description: 404 means that `admin.oidc` is not set, and 503 that the issuer does not answer.
      security: []
      responses:
        "200":
          description: Where the browser goes next, and what it must keep.
          content: {application/json: {schema: {$ref: "#/components/schemas/SignInStart"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/sign-in/finish:
    post:
      operationId: finishSignIn
      summary: Finish a single sign-on that any process has begun
      description: 401 means that the sign-in is refused, for example because it has been used. 403 means that the person has no role, and 429 that there are too many sign-ins.
      security: []
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [pending, query]
              properties:
                pending: {type: string, description: "The value that `/v1/sign-in/start` gave, up to 15 minutes ago."}
                query: {type: string, description: "The query of the URL to which the issuer sent the browser back, without the question mark."}
      responses:
        "200":
          description: The session.
          content: {application/json: {schema: {$ref: "#/components/schemas/Session"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/pulse:
    get:
      operationId: getPulse
      summary: The running processes, and the last hour of their metrics
      parameters: [{name: since, in: query, description: "Return only the points after this time. Give RFC 3339, or how long ago, such as `15m`.", schema: {type: string}}]
      responses:
        "200":
          description: The metrics history, summed over the running processes. A process's share is lost when it stops.
          content: {application/json: {schema: {$ref: "#/components/schemas/Pulse"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/report:
    get:
      operationId: getReport
      summary: Events, duplicates, conflicts and dead letters by period and source
      parameters:
        - {name: by, in: query, schema: {type: string, default: week, enum: [week, day]}}
        - {name: last, in: query, description: "The number of periods, including the current one. The default is 4 weeks or 14 days.", schema: {type: integer, minimum: 1, maximum: 400}}
        - {name: source, in: query, schema: {type: string}}
      responses:
        "200":
          description: The rows, with the latest period first.
          content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/books:
    get:
      operationId: getBooks
      summary: Whether the provider agrees, for each source and day
      description: Days are those of `usage.time_zone`. Days after today are left out, and one request can span 400 days.
      parameters:
        - {name: from, in: query, description: "The first day. By default the answer has 31 days.", schema: {type: string, format: date}}
        - {name: to, in: query, description: "The last day. The default is today.", schema: {type: string, format: date}}
        - {name: source, in: query, schema: {type: string}}
      responses:
        "200":
          description: The sources of calls in the order of their names, each with its days in order.
          content: {application/json: {schema: {$ref: "#/components/schemas/Books"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/books/{source}/reconcile:
    post:
      operationId: startReconciling
      summary: Compare some days with the provider's list of calls
      description: >-
        The source must have `api`. The answer comes as soon as the request is stored, and `GET /v1/books` then shows the run.
        The run goes on after a takeover. If it applies anything, a recheck follows. 409 means that another operator's run of this source has not ended.
      parameters: [{name: source, in: path, required: true, schema: {type: string}}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [from]
              additionalProperties: false
              properties:
                from: {type: string, format: date}
                to: {type: string, format: date, description: The default is `from`.}
                apply: {type: boolean, description: "Bill the missing calls, and open a conflict for each call that differs."}
                include_earlier: {type: boolean, description: Also apply the calls from before the installation began. It needs `apply`.}
      responses:
        "200":
          description: The run, which is waiting.
          content: {application/json: {schema: {$ref: "#/components/schemas/ReconcileRun"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/usage:
    get:
      operationId: getUsage
      summary: What each tenant has used in some days
      description: >-
        A call belongs to the day of its end in `usage.time_zone`, with all its corrections. Without `month` or `from`, the period is the current month.
        If a partition does not answer, or the partition count can't be told, the status is 503. An answer has at most 1,000,000 rows.
      parameters:
        - {$ref: "#/components/parameters/Month"}
        - {$ref: "#/components/parameters/From"}
        - {$ref: "#/components/parameters/To"}
        - {$ref: "#/components/parameters/Environment"}
        - {$ref: "#/components/parameters/Tenant"}
        - {$ref: "#/components/parameters/Provider"}
        - {$ref: "#/components/parameters/Account"}
        - {$ref: "#/components/parameters/Outcome"}
        - {$ref: "#/components/parameters/Label"}
        - {$ref: "#/components/parameters/FirstLeg"}
        - {$ref: "#/components/parameters/Format"}
        - {name: by, in: query, description: "Split each tenant's row by `account`, `day` or `labels.NAME`. Repeat it, or separate the values with commas.", schema: {type: array, items: {type: string}}}
        - {name: combine_tenants, in: query, description: "Add the tenants up, so that only `by` tells the rows apart.", schema: {type: boolean}}
      responses:
        "200":
          description: The rows, in the order of their tenant, account, labels and day. The CSV has only the rows.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Usage"}}
            text/csv: {schema: {type: string}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/calls:
    get:
      operationId: listCalls
      summary: The line items behind the usage, the calls with no end, or the conversations
      description: >-
        The line items come in the order of their ends, and add up to the usage with the same period and filters. Without a period, the list covers
        the current month, or all time for `open`. If a partition does not answer, the status is 503, and a CSV that has begun is broken off.
      parameters:
        - {$ref: "#/components/parameters/Month"}
        - {$ref: "#/components/parameters/From"}
        - {$ref: "#/components/parameters/To"}
        - {$ref: "#/components/parameters/Environment"}
        - {$ref: "#/components/parameters/Tenant"}
        - {$ref: "#/components/parameters/Provider"}
        - {$ref: "#/components/parameters/Account"}
        - {$ref: "#/components/parameters/Outcome"}
        - {$ref: "#/components/parameters/Label"}
        - {$ref: "#/components/parameters/FirstLeg"}
        - {$ref: "#/components/parameters/Format"}
        - {name: since, in: query, description: "In place of days: only calls that ended at this time or later. Give RFC 3339, or how long ago, such as `2h`.", schema: {type: string}}
        - {name: until, in: query, description: "In place of days: only calls that ended before this time.", schema: {type: string}}
        - {name: open, in: query, description: "List the calls with no end, in no order.", schema: {type: boolean}}
        - {name: conversations, in: query, description: "List conversations. They come in one answer, which covers at most 250,000 calls.", schema: {type: boolean}}
        - {name: after, in: query, description: The `next` value of the previous page. Keep the other parameters the same., schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, default: 100, minimum: 1, maximum: 5000}}
      responses:
        "200":
          description: One page. Keep asking until a page has no `next`, because a page before the last may be short or even empty. The CSV has the whole list.
          content:
            application/json: {schema: {$ref: "#/components/schemas/CallsPage"}}
            text/csv: {schema: {type: string}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/operations/{id}:
    get:
      operationId: getOperation
      summary: One operation
      description: The arguments are included only until the operation has ended.
      parameters: [{name: id, in: path, required: true, description: "The operation's id, the id of its cancellation, or its `key_hash`.", schema: {type: string}}]
      responses:
        "200":
          description: The operation.
          content: {application/json: {schema: {$ref: "#/components/schemas/Operation"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/dead:
    get:
      operationId: listDeadLetters
      summary: List dead letters
      description: >-
        Unclosed dead letters come first, in the order in which they were opened. Closed ones follow, in the order in which they were closed.
        To decide about all that match a filter, list them, and then post their ids, rounds and versions.
      parameters:
        - name: status
          in: query
          description: "`undecided` means open or requested. `unclosed` means open, requested or redriving."
          schema: {type: string, default: unclosed, enum: [unclosed, undecided, any, open, requested, redriving, resolved, discarded]}
        - {name: reason, in: query, schema: {$ref: "#/components/schemas/Reason"}}
        - {name: destination, in: query, schema: {type: string}}
        - {name: source, in: query, schema: {type: string}}
        - {name: via, in: query, schema: {$ref: "#/components/schemas/Via"}}
        - {name: call, in: query, schema: {type: string}}
        - {name: since, in: query, description: "Only those opened at this time or later. Give RFC 3339, or how long ago, such as `2h`.", schema: {type: string}}
        - {name: until, in: query, description: Only those opened before this time., schema: {type: string}}
        - {name: after, in: query, description: The `next` value of the previous page., schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, default: 100, minimum: 1, maximum: 1000}}
      responses:
        "200":
          description: One page. Keep asking until a page has no `next`, because a page before the last may be short or even empty.
          content:
            application/json:
              schema:
                type: object
                required: [letters]
                properties:
                  letters: {type: array, items: {$ref: "#/components/schemas/DeadLetter"}}
                  next: {type: string}
                  unavailable: {$ref: "#/components/schemas/Unavailable"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/dead/{id}:
    get:
      operationId: getDeadLetter
      summary: One dead letter
      description: The payload (`record`, `effect` and `answer`) is included only until the dead letter is closed.
      parameters: [{$ref: "#/components/parameters/LetterID"}]
      responses:
        "200":
          description: The dead letter.
          content: {application/json: {schema: {$ref: "#/components/schemas/DeadLetter"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/dead/{id}/{action}:
    post:
      operationId: decideDeadLetter
      summary: Decide about one dead letter
      description: >-
        403 can also mean that the decision needs another operator's request. 409 means that the action does not fit the dead letter,
        or that the dead letter has changed since it was shown or requested.
        503 means that the process which owns the dead letter did not answer: send the decision again with the same round.
      parameters:
        - {$ref: "#/components/parameters/LetterID"}
        - name: action
          in: path
          required: true
          description: >-
            `request` asks another operator to take the action in `to`. `approve` tries the record or the delivery again.
            `confirm` records that the destination has already carried out the delivery. `discard` gives it up for good.
          schema: {type: string, enum: [request, approve, confirm, discard]}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                round: {$ref: "#/components/schemas/Round"}
                why: {$ref: "#/components/schemas/Why"}
                remote_id: {$ref: "#/components/schemas/RemoteID"}
                relabel: {$ref: "#/components/schemas/Relabel"}
                seen: {$ref: "#/components/schemas/Seen"}
                to: {$ref: "#/components/schemas/RequestedAction"}
      responses:
        "200":
          description: The decision has been carried out, by this request or by an earlier one.
          content: {application/json: {schema: {$ref: "#/components/schemas/Ruling"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/dead/request:
    post:
      operationId: requestDeadLetters
      summary: Ask another operator to approve, confirm or discard several dead letters
      requestBody: {$ref: "#/components/requestBodies/Decision"}
      responses: {"200": {$ref: "#/components/responses/Rulings"}, default: {$ref: "#/components/responses/Problem"}}
  /v1/dead/approve:
    post:
      operationId: approveDeadLetters
      summary: Approve several dead letters, so that they are tried again
      requestBody: {$ref: "#/components/requestBodies/Decision"}
      responses: {"200": {$ref: "#/components/responses/Rulings"}, default: {$ref: "#/components/responses/Problem"}}
  /v1/dead/confirm:
    post:
      operationId: confirmDeadLetters
      summary: Record that the deliveries of several dead letters did happen
      requestBody: {$ref: "#/components/requestBodies/Decision"}
      responses: {"200": {$ref: "#/components/responses/Rulings"}, default: {$ref: "#/components/responses/Problem"}}
  /v1/dead/discard:
    post:
      operationId: discardDeadLetters
      summary: Give up several dead letters for good
      requestBody: {$ref: "#/components/requestBodies/Decision"}
      responses: {"200": {$ref: "#/components/responses/Rulings"}, default: {$ref: "#/components/responses/Problem"}}
  /v1/destinations/{name}/pause:
    post:
      operationId: pauseDestination
      summary: Pause a destination
      description: >-
        Its deliveries wait, and the time of the pause does not count toward their age limit.
        After a 503, only some partitions may be paused, so send the request again.
      parameters: [{$ref: "#/components/parameters/DestinationName"}]
      requestBody:
        content:
          application/json:
            schema: {type: object, additionalProperties: false, properties: {why: {$ref: "#/components/schemas/Why"}}}
      responses: {"200": {$ref: "#/components/responses/Destination"}, default: {$ref: "#/components/responses/Problem"}}
  /v1/destinations/{name}/resume:
    post:
      operationId: resumeDestination
      summary: Resume a paused destination
      parameters: [{$ref: "#/components/parameters/DestinationName"}]
      responses: {"200": {$ref: "#/components/responses/Destination"}, default: {$ref: "#/components/responses/Problem"}}
  /v1/destinations/{name}/retry:
    post:
      operationId: retryDestination
      summary: Try now all the deliveries that wait for a destination
      description: >-
        This cuts short each backoff, Retry-After and circuit breaker's cooldown, and uses up no attempts. The answer comes as soon as the retry has begun.
        409 means that the destination is paused, or is not in the configuration. After a 503, send the request again.
      parameters: [{$ref: "#/components/parameters/DestinationName"}]
      requestBody:
        content:
          application/json:
            schema: {type: object, additionalProperties: false, properties: {why: {$ref: "#/components/schemas/Why"}}}
      responses:
        "200":
          description: The destination's deliveries at the moment of the request.
          content: {application/json: {schema: {$ref: "#/components/schemas/Retry"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/rewinds:
    post:
      operationId: startRewind
      summary: Read past events again with the current configuration
      description: The answer comes as soon as the rewind has begun. 409 means that another rewind is running. After a 503, send the request again with the same `id`.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                id: {$ref: "#/components/schemas/ReplayID"}
                dry_run: {type: boolean, description: "Only count what would happen, and change nothing."}
                since: {$ref: "#/components/schemas/Since"}
                until: {$ref: "#/components/schemas/Until"}
                ranges: {$ref: "#/components/schemas/Ranges"}
      responses: {"200": {$ref: "#/components/responses/Replay"}, default: {$ref: "#/components/responses/Problem"}}
  /v1/rewinds/{id}:
    get:
      operationId: getRewind
      summary: The progress of the latest rewind or dry run
      parameters: [{name: id, in: path, required: true, schema: {type: string}}]
      responses: {"200": {$ref: "#/components/responses/Replay"}, default: {$ref: "#/components/responses/Problem"}}
  /v1/rewinds/cancel:
    post:
      operationId: cancelRewind
      summary: Stop a rewind, without undoing what it has done
      requestBody: {$ref: "#/components/requestBodies/Cancellation"}
      responses: {"200": {$ref: "#/components/responses/Replay"}, default: {$ref: "#/components/responses/Problem"}}
  /v1/resends:
    post:
      operationId: startResend
      summary: Deliver past effects to one destination, with their original ids
      description: The answer comes as soon as the resend has begun. 409 means that another resend is running. After a 503, send the request again with the same `id`.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [destination]
              properties:
                id: {$ref: "#/components/schemas/ReplayID"}
                dry_run: {type: boolean, description: "Only count what would happen, and change nothing."}
                since: {$ref: "#/components/schemas/Since"}
                until: {$ref: "#/components/schemas/Until"}
                ranges: {$ref: "#/components/schemas/Ranges"}
                destination: {type: string}
                calls: {type: array, items: {type: string}, description: Only the effects of these call ids.}
                types: {type: array, items: {type: string}, description: "Only the effects of these types, or of types that match these patterns. `calls` and `types` may have 100 entries together."}
                force: {type: boolean, description: "Also send the effects that the destination might carry out twice, and those that were discarded. This is refused while `admin.second_approver` is on, except in a dry run."}
      responses: {"200": {$ref: "#/components/responses/Replay"}, default: {$ref: "#/components/responses/Problem"}}
  /v1/resends/{id}:
    get:
      operationId: getResend
      summary: The progress of the latest resend or dry run
      parameters: [{name: id, in: path, required: true, schema: {type: string}}]
      responses: {"200": {$ref: "#/components/responses/Replay"}, default: {$ref: "#/components/responses/Problem"}}
  /v1/resends/cancel:
    post:
      operationId: cancelResend
      summary: Stop a resend, without undoing what it has done
      requestBody: {$ref: "#/components/requestBodies/Cancellation"}
      responses: {"200": {$ref: "#/components/responses/Replay"}, default: {$ref: "#/components/responses/Problem"}}
  /v1/openapi.yaml:
    get:
      operationId: getOpenAPI
      summary: This file
      security: []
      responses:
        "200": {description: This file., content: {application/yaml: {}}}
components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "A token from `admin.users`, a JWT from `admin.oidc.issuer` for `admin.oidc.audience`, or the token of a session."}
  parameters:
    LetterID: {name: id, in: path, required: true, schema: {type: string}}
    DestinationName: {name: name, in: path, required: true, schema: {type: string}}
    Month: {name: month, in: query, description: "A month, such as `2026-11`.", schema: {type: string}}
    From: {name: from, in: query, description: The first day., schema: {type: string, format: date}}
    To: {name: to, in: query, description: "The last day, which is included. The default is today.", schema: {type: string, format: date}}
    Environment: {name: environment, in: query, schema: {type: array, default: [live], items: {type: string, enum: [live, test, drill]}}}
    Tenant: {name: tenant, in: query, schema: {type: array, items: {type: string}}}
    Provider: {name: provider, in: query, schema: {type: array, items: {type: string}}}
    Account: {name: account, in: query, schema: {type: array, items: {type: string}}}
    Outcome: {name: outcome, in: query, schema: {type: array, items: {type: string, enum: [completed, busy, no_answer, canceled, failed]}}}
    Label: {name: label, in: query, description: "`NAME=VALUE`. A call must have all the labels that are given.", schema: {type: array, items: {type: string}}}
    FirstLeg: {name: first_leg, in: query, description: Leave out the calls that name a parent call., schema: {type: boolean}}
    Format: {name: format, in: query, schema: {type: string, default: json, enum: [json, csv]}}
  requestBodies:
    Decision:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [letters]
            additionalProperties: false
            properties:
              letters:
                type: array
                minItems: 1
                maxItems: 1000
                items:
                  type: object
                  required: [id]
                  additionalProperties: false
                  properties: {id: {type: string}, round: {$ref: "#/components/schemas/Round"}, seen: {$ref: "#/components/schemas/Seen"}}
              to: {$ref: "#/components/schemas/RequestedAction"}
              why: {$ref: "#/components/schemas/Why"}
              remote_id: {$ref: "#/components/schemas/RemoteID"}
              relabel: {$ref: "#/components/schemas/Relabel"}
    Cancellation:
      content:
        application/json:
          schema: {type: object, additionalProperties: false, properties: {id: {type: string, description: "The rewind or resend to stop. The default is the one that is running."}}}
  responses:
    Replay:
      description: The current state of the rewind or the resend.
      content: {application/json: {schema: {$ref: "#/components/schemas/Replay"}}}
    Problem:
      description: >-
        An error, whose `detail` says what to do. 400: the request is invalid. 401: the token is missing or wrong. 403: the user may not do this.
        404: nothing has that id or name. 503: Kafka, or the process that owns a partition, did not answer.
      content:
        application/problem+json:
          schema:
            type: object
            required: [title, status, detail]
            properties: {title: {type: string}, status: {type: integer}, detail: {type: string}}
    Rulings:
      description: A result for each dead letter, in the order of the request. The status is 200 even if some were refused, so check each result.
      content:
        application/json:
          schema:
            type: object
            required: [rulings]
            properties: {rulings: {type: array, items: {$ref: "#/components/schemas/Ruling"}}}
    Destination:
      description: The destination's current status.
      content: {application/json: {schema: {$ref: "#/components/schemas/Destination"}}}
  schemas:
    Time: {type: string, format: date-time}
    Why: {type: string, maxLength: 1000, description: "Your reason, which is stored with your name."}
    Round: {type: integer, description: "The dead letter's round when you looked at it. If you give it, a decision that is sent twice can't also count for a later round."}
    Seen:
      type: string
      description: >-
        The dead letter's `now.version` when you looked at it. The decision is refused if that is no longer the current version.
        An approval, or a request to approve, must give it if `now.changed` is true.
    RequestedAction: {type: string, enum: [approve, confirm, discard], description: "The action that a request asks for. The default is `approve`."}
    RemoteID: {type: string, maxLength: 256, description: "The destination's own id for the effect. It is allowed only when confirming a single dead letter."}
    Relabel: {type: boolean, description: "Replace each effect's labels with those that its account has in the current configuration. It is allowed only when approving."}
    Reason:
      type: string
      enum: [key_conflict, scope_conflict, undecodable, beyond_window, destination_unavailable, destination_rejected, outcome_unknown, aged_out]
    ScopeOrigin:
      type: object
      required: [scope, given_by]
      properties: {scope: {type: string}, given_by: {type: string, description: The configuration keys that lead to this scope.}}
    LetterStatus: {type: string, enum: [open, requested, redriving, resolved, discarded]}
    Meaning: {type: object, additionalProperties: true, description: "The fields of an event that are compared to tell a duplicate from a conflict. A value that may be personal is `(hidden)`."}
    Counts: {type: object, additionalProperties: {type: integer}}
    Unavailable:
      type: array
      description: The partitions whose data is missing from this answer.
      items:
        type: object
        required: [role, partition, error]
        properties: {role: {type: string}, partition: {type: integer}, error: {type: string}}
    Status:
      type: object
      required: [partitions, destinations, dead_letters]
      properties:
        processes: {$ref: "#/components/schemas/Pulse/properties/processes"}
        open_transactions:
          type: array
          description: Producers' transactions that have stalled a partition of the events topic for some seconds.
          items:
            type: object
            required: [topic, partition, since, problem, fix]
            properties:
              topic: {type: string}
              partition: {type: integer}
              transactional_id: {type: string, description: Absent if Kafka does not reveal it to ringonce's user.}
              since: {$ref: "#/components/schemas/Time"}
              problem: {type: string}
              fix: {type: string}
        reconciling:
          type: array
          description: The sources that have `api.every`, apart from any whose partition does not answer.
          items:
            type: object
            required: [source, differences, failures, overdue, recovered]
            properties:
              source: {type: string}
              differences: {$ref: "#/components/schemas/Differences"}
              days:
                type: array
                description: The days that have those differences. Earlier calls, decided calls and days before the dedup window are left out.
                items:
                  type: object
                  required: [day, differences]
                  properties: {day: {type: string, format: date}, differences: {$ref: "#/components/schemas/Differences"}}
              last_run: {$ref: "#/components/schemas/Time"}
              failures: {type: integer, description: How many scheduled runs in a row have failed.}
              error: {type: string, description: Why the last run failed.}
              overdue: {type: boolean}
              recovered: {type: integer, description: How many missing calls the schedule has billed.}
              last_recovered: {$ref: "#/components/schemas/Time"}
              problems: {type: array, description: A sentence for each thing that wants attention., items: {type: string}}
        different_sources:
          type: array
          description: The sources whose settings differ between the running gateways and processors.
          items:
            type: object
            required: [source, versions, problem]
            properties:
              source: {type: string}
              versions: {type: array, description: "One list for each version of the settings, with the URLs of the processes that have it.", items: {type: array, items: {type: string}}}
              lacking: {type: array, description: The URLs of the processes that lack the source., items: {type: string}}
              problem: {type: string}
        partitions:
          type: array
          items:
            type: object
            required: [role, partition, state]
            properties:
              role: {type: string, enum: [processor, relay]}
              partition: {type: integer}
              owner: {type: string, description: The URL of the process that owns the partition.}
              state: {type: string, enum: [running, restoring, stopped, unavailable]}
              lag: {type: integer, description: How many offsets of its input the role has yet to handle.}
              restore: {$ref: "#/components/schemas/Restore"}
              replay: {$ref: "#/components/schemas/ReplayPart"}
              call_lists:
                type: object
                description: In a running partition of the processor that a growth has added, the lists of the calls that its ancestors know.
                required: [complete, calls]
                properties:
                  complete: {type: boolean, description: False while the partition sends every event to its ancestors first.}
                  calls: {type: integer, description: How many calls are on the lists.}
                  problem: {type: string, description: Why the last request for a part of a list gave none.}
              standbys:
                type: array
                items:
                  type: object
                  required: [partition, process, state, restore]
                  properties:
                    partition: {type: integer}
                    process: {type: string, description: The URL of the standby's process.}
                    state: {type: string, enum: [warming, standby]}
                    restore: {$ref: "#/components/schemas/Restore"}
        unfinished_growth:
          type: object
          description: A rise of the partition count that `ringonce topics grow` has begun and not finished.
          required: [from, to, problem]
          properties: {from: {type: integer}, to: {type: integer}, problem: {type: string}}
        faults:
          type: array
          description: Changes to the Kafka topics that break ringonce's guarantees.
          items:
            type: object
            required: [topic, problem, fix]
            properties: {topic: {type: string}, problem: {type: string}, fix: {type: string}}
        destinations: {type: array, items: {$ref: "#/components/schemas/Destination"}}
        dead_letters: {$ref: "#/components/schemas/Counts"}
        unavailable: {$ref: "#/components/schemas/Unavailable"}
    Books:
      type: object
      required: [time_zone, from, to, sources]
      properties:
        time_zone: {type: string}
        from: {type: string, format: date}
        to: {type: string, format: date}
        unavailable: {$ref: "#/components/schemas/Unavailable"}
        sources:
          type: array
          items:
            type: object
            required: [source, provider, has_api, days]
            properties:
              source: {type: string}
              provider: {type: string}
              has_api: {type: boolean, description: "False if the source has no `api`, so that only `ringonce reconcile --file` can check it."}
              every_seconds: {type: integer, description: The source's `api.every`.}
              run: {$ref: "#/components/schemas/ReconcileRun"}
              last_asked: {$ref: "#/components/schemas/ReconcileRun"}
              days: {type: array, items: {$ref: "#/components/schemas/BookDay"}}
    ReconcileRun:
      type: object
      description: A source's `run` is under way or waits. Its `last_asked` is the last run that an operator asked for, once that is over.
      required: [state, from, to, apply, include_earlier, by]
      properties:
        id: {type: string}
        state: {type: string, enum: [waiting, running, done, failed]}
        from: {type: string, format: date}
        to: {type: string, format: date}
        apply: {type: boolean}
        include_earlier: {type: boolean}
        by: {$ref: "#/components/schemas/ReconciledBy"}
        user: {type: string}
        recheck: {type: boolean, description: The run only looks at the result of an earlier run that applied something.}
        started: {$ref: "#/components/schemas/Time"}
        step: {type: string, description: "What the run is doing, in words."}
        calls: {type: integer, description: How many calls this step has handled.}
        finished: {$ref: "#/components/schemas/Time"}
        applied: {type: integer, description: How many ends the run sent.}
        error: {type: string}
    ReconciledBy: {type: string, enum: [schedule, command, file, user]}
    Differences:
      type: object
      description: Calls by their difference. A check's `decided` has those whose dead letters a person has discarded.
      required: [missing, differs, extra]
      properties: {missing: {type: integer}, differs: {type: integer}, extra: {type: integer}}
    BookTotals:
      type: object
      required: [calls, billable_seconds, billable_minutes]
      properties: {calls: {type: integer}, billable_seconds: {type: integer}, billable_minutes: {type: integer}}
    BookDay:
      type: object
      required: [day, state]
      properties:
        day: {type: string, format: date}
        state:
          type: string
          enum: [unchecked, failed, differs, partial, outdated, agrees]
          description: "`partial` means that the day has no difference as far as it was checked. `outdated` means that the day agreed, and that its usage has changed since. Only `agrees` counts as reconciled."
        check:
          type: object
          description: What the last run with a result found, before it applied anything.
          required: [started, by, until, whole, provider, ours, missing, differs, extra, earlier, decided, plan, applied, unsettled]
          properties:
            started: {$ref: "#/components/schemas/Time"}
            by: {$ref: "#/components/schemas/ReconciledBy"}
            user: {type: string}
            until: {$ref: "#/components/schemas/Time"}
            whole: {type: boolean, description: True if `until` is the end of the day.}
            provider: {$ref: "#/components/schemas/BookTotals"}
            ours: {$ref: "#/components/schemas/BookTotals"}
            missing: {type: integer}
            differs: {type: integer}
            extra: {type: integer}
            earlier: {type: integer, description: The missing calls that ended before the installation began.}
            decided: {$ref: "#/components/schemas/Differences"}
            plan:
              type: object
              description: The differences by what applying does about them, without the earlier calls.
              properties:
                bills: {type: integer}
                corrects: {type: integer}
                conflicts: {type: integer}
                dead_letters: {type: integer}
                waiting: {type: integer, description: The calls that have a dead letter already.}
            unsettled: {type: integer, description: "The calls that could not be compared. With any, the day does not agree."}
            applied: {type: integer, description: How many ends the run sent.}
            examples:
              type: array
              maxItems: 10
              items:
                type: object
                required: [call_sid, difference]
                properties: {call_sid: {type: string}, difference: {type: string, enum: [missing, differs, extra]}}
        failure:
          type: object
          description: A run that started after `check`, and failed.
          required: [started, by, error]
          properties:
            started: {$ref: "#/components/schemas/Time"}
            by: {$ref: "#/components/schemas/ReconciledBy"}
            user: {type: string}
            error: {type: string}
        applying:
          type: object
          description: What a run with `apply` would do, if it found the differences of `check`.
          required: [bills, bills_if_earlier, needs_approval, leaves, text]
          properties:
            bills: {type: integer, description: The calls that would be billed or corrected.}
            bills_if_earlier: {type: integer, description: The further calls that would be sent with `include_earlier`.}
            needs_approval: {type: integer, description: "The calls that would wait in a dead letter, with no change to their bill."}
            leaves: {type: integer, description: The calls about which applying does nothing.}
            text: {type: string, description: The same in whole sentences.}
    Restore:
      type: object
      description: The progress of rebuilding a partition's local state, in offsets of its changelog topic.
      required: [done, left]
      properties: {done: {type: integer}, left: {type: integer}, seconds_left: {type: integer}}
    ReplayID: {type: string, pattern: "^[A-Za-z0-9_-]{1,64}$", description: "Choose an id to make the request safe to repeat. Without one, ringonce generates an id."}
    Since: {type: string, description: "Where to begin: `start` for the oldest record, a time with its zone, or how long ago, like `36h`. Give this, `ranges`, or both."}
    Until: {type: string, description: "Where to stop: a time with its zone, or how long ago."}
    Ranges:
      type: array
      description: Read only these partitions, each from the offset `from` up to, but not including, the offset `to`.
      items:
        type: object
        required: [partition]
        additionalProperties: false
        properties: {partition: {type: integer}, from: {type: integer}, to: {type: integer}}
    ReplayState: {type: string, enum: [running, done, canceled]}
    Replay:
      type: object
      required: [id, dry_run, state, figures, partitions]
      properties:
        id: {type: string}
        dry_run: {type: boolean}
        state: {$ref: "#/components/schemas/ReplayState"}
        figures:
          type: object
          description: >-
            The number of records with each outcome. A rewind has `replayed`, `applied`, `conflict`, `too_old`, `ignored` and `undecodable`.
            It also has `letters_closed`, the number of dead letters that it closed.
            A resend has `never_sent`, `repeated`, `forced`, `may_have_it`, `discarded`, `unfinished` and `unconfigured`.
          additionalProperties: {type: integer}
        partitions: {type: array, items: {$ref: "#/components/schemas/ReplayPart"}}
    ReplayPart:
      type: object
      required: [partition, state, from, next, to]
      properties:
        partition: {type: integer}
        state: {$ref: "#/components/schemas/ReplayState"}
        from: {type: integer}
        next: {type: integer}
        to: {type: integer}
        cut: {type: boolean, description: True if Kafka has already deleted records that the requested range may have included.}
    Destination:
      type: object
      required: [name, configured, breaker_open, deliveries]
      properties:
        name: {type: string}
        configured: {type: boolean, description: False if the destination was removed from the configuration while effects still wait for it.}
        paused:
          type: object
          required: [time, who]
          properties: {time: {$ref: "#/components/schemas/Time"}, who: {type: string}, why: {type: string}}
        paused_partitions: {type: integer}
        breaker_open: {type: boolean, description: True if a relay holds requests back because the destination seems to be down.}
        groups_backing_off: {type: integer, description: How many groups of deliveries are held back because they keep failing. It is the highest count of any one relay.}
        lookup_problem: {type: string, description: "Why the destination's lookup seems to be set up wrongly. It is present only while a delivery's outcome is unknown."}
        held: {type: boolean, description: "The destination lacks something that every effect needs, such as a table, and `last_failure` says what."}
        last_failure: {type: string, description: "How a relay's latest request failed. It is present only while deliveries wait."}
        deliveries: {$ref: "#/components/schemas/Counts"}
        waiting_since: {$ref: "#/components/schemas/Time"}
    Retry:
      type: object
      required: [destination, retrying, pending, not_sent]
      properties:
        destination: {type: string}
        retrying: {type: integer, description: "The deliveries that had failed, and were waiting for their next attempt."}
        pending: {type: integer, description: "The deliveries that have had no attempt. Each goes after the earlier effects of its call."}
        not_sent: {type: integer, description: "The deliveries that are dead, or whose outcome is unknown. A retry sends none of them."}
    Timeline:
      type: object
      required: [call_sid, calls]
      properties:
        call_sid: {type: string}
        erasures: {$ref: "#/components/schemas/ErasureHistory"}
        charges: {$ref: "#/components/schemas/Charges"}
        calls: {$ref: "#/components/schemas/CallsByScope"}
        ignored: {type: array, items: {$ref: "#/components/schemas/Event"}}
        operations: {type: array, description: "The operations that name the call, without their arguments and results.", items: {$ref: "#/components/schemas/Operation"}}
        dead_letters: {type: array, items: {$ref: "#/components/schemas/DeadLetter"}}
        unavailable: {$ref: "#/components/schemas/Unavailable"}
    FoundEffect:
      type: object
      description: An effect, and the fields of its call's `Timeline`.
      required: [effect, call_sid, calls]
      properties:
        effect: {$ref: "#/components/schemas/Effect"}
        scope: {type: string, description: The effect's scope. It is absent if only the relay still knows the effect.}
        call_sid: {type: string, description: "It is empty if neither the outbox, an open call nor a line item has the id."}
        charges: {$ref: "#/components/schemas/Charges"}
        calls: {$ref: "#/components/schemas/CallsByScope"}
        ignored: {type: array, items: {$ref: "#/components/schemas/Event"}}
        operations: {type: array, items: {$ref: "#/components/schemas/Operation"}}
        dead_letters: {type: array, items: {$ref: "#/components/schemas/DeadLetter"}}
        unavailable: {$ref: "#/components/schemas/Unavailable"}
    CallsByScope:
      type: array
      description: One entry for each scope in which this call id is known. Effects that only the relay knows are in an entry with an empty scope.
      items:
        type: object
        required: [scope, events, effects]
        properties:
          scope: {type: string}
          events: {type: array, items: {$ref: "#/components/schemas/Event"}}
          effects: {type: array, items: {$ref: "#/components/schemas/Effect"}}
    Charges:
      type: array
      description: How often the call was charged at each destination.
      items:
        type: object
        required: [destination, verdict, text]
        properties:
          destination: {type: string}
          verdict: {type: string, enum: [once, not_charged, at_most_once, possibly_twice, unknown]}
          text: {type: string, description: "The verdict as a sentence for a person, with its reason and with what to check. Its wording may change."}
          dead_letter: {type: string, description: The id of a dead letter that the sentence is about.}
    Operation:
      type: object
      required: [operation_id, state, attempts, kind, tenant, key_hash, created_at, expires_at]
      properties:
        operation_id: {type: string}
        state: {$ref: "#/components/schemas/OperationState"}
        attempts: {type: integer}
        result_id: {type: string}
        result: {$ref: "#/components/schemas/OperationResult"}
        problem: {type: string}
        dead_letter: {type: string}
        finished_at: {$ref: "#/components/schemas/Time"}
        kind: {type: string}
        tenant: {type: string}
        key_hash: {type: string}
        call_sid: {type: string}
        created_at: {$ref: "#/components/schemas/Time"}
        expires_at: {$ref: "#/components/schemas/Time"}
        arguments: {type: object}
        cancel:
          type: object
          required: [operation_id, state, attempts]
          properties:
            operation_id: {type: string}
            state: {$ref: "#/components/schemas/OperationState"}
            attempts: {type: integer}
            result_id: {type: string}
            result: {$ref: "#/components/schemas/OperationResult"}
            problem: {type: string}
            dead_letter: {type: string}
            finished_at: {$ref: "#/components/schemas/Time"}
        deliveries: {type: array, description: "The operation's delivery to the tool, followed by that of its cancellation, if there is one.", items: {$ref: "#/components/schemas/Delivery"}}
    Erasure:
      type: object
      required: [call_sid, state, known]
      properties:
        call_sid: {type: string}
        state:
          type: string
          enum: [planned, requested, incomplete, erased]
          description: >-
            `planned` is a dry run. `requested` means that nothing was erased, because `admin.second_approver` is on and no other operator has asked yet.
            `incomplete` means that some partitions did not answer, so send the request again.
        known: {type: boolean, description: Whether the state has anything about the call.}
        needs_second_operator: {type: boolean}
        items:
          type: array
          items:
            type: object
            required: [kind, id, unfinished, consequence]
            properties:
              kind: {type: string, enum: [held_event, effect, dead_letter, operation]}
              id: {type: string}
              type: {type: string}
              destination: {type: string}
              unfinished: {type: boolean, description: "Whether it is still to be delivered, carried out or decided."}
              consequence: {type: string, description: "What becomes of it, for a person."}
        history: {$ref: "#/components/schemas/ErasureHistory"}
        remains:
          type: array
          description: The places that keep the call's data for a while. Each has a date, or the reason why it has none.
          items:
            type: object
            required: [place]
            properties:
              place: {type: string}
              gone_by: {$ref: "#/components/schemas/Time"}
              problem: {type: string}
        gone_by: {type: string, format: date-time, description: "The latest date in `remains`. It is absent if any place has none."}
        unavailable: {$ref: "#/components/schemas/Unavailable"}
    ErasureHistory:
      type: array
      description: Who has asked to erase the call, oldest first.
      items:
        type: object
        required: [time, who]
        properties:
          time: {$ref: "#/components/schemas/Time"}
          who: {type: string}
          why: {type: string}
          awaited_second_operator: {type: boolean, description: "This request erased nothing, because no other operator had asked yet."}
    OperationState: {type: string, enum: [pending, running, unknown, succeeded, failed, canceled]}
    OperationResult:
      type: object
      required: [status]
      properties:
        status: {type: integer}
        body: {nullable: true, description: "The tool's answer: its JSON, or its text if it is not JSON."}
        truncated: {type: boolean}
    Event:
      type: object
      description: One event, which stands for all the copies that came with the same idempotency key. `attempts` counts those copies.
      required: [key, verdict, attempts, received_at]
      properties:
        key: {type: string}
        type: {type: string}
        verdict: {type: string, enum: [applied, held, conflict, ignored, dead]}
        attempts: {type: integer}
        received_at: {$ref: "#/components/schemas/Time"}
        time: {$ref: "#/components/schemas/Time"}
        meaning: {$ref: "#/components/schemas/Meaning"}
        conflicts: {type: array, items: {$ref: "#/components/schemas/Meaning"}}
        other_values:
          type: array
          description: The meanings of `conflicts`, each with what has become of it.
          items:
            type: object
            required: [meaning, status]
            properties:
              meaning: {$ref: "#/components/schemas/Meaning"}
              status: {type: string, enum: [undecided, replaced, discarded]}
              dead_letter: {type: string}
        copies:
          type: array
          description: The first copy and up to nine of the latest. The first has the event's current verdict.
          items:
            type: object
            required: [received_at, verdict]
            properties:
              received_at: {$ref: "#/components/schemas/Time"}
              source: {type: string, description: "It is absent if it was not recorded, or if the source has left the configuration."}
              via: {$ref: "#/components/schemas/Via"}
              verdict: {type: string, enum: [applied, held, duplicate, conflict, dead]}
        via: {$ref: "#/components/schemas/Via"}
    Via:
      description: Says that a reconciliation took a call's end from the provider's API, or from a file of its calls. It is absent for a webhook.
      type: string
      enum: [provider_api, provider_file]
    Effect:
      type: object
      required: [id, type]
      properties:
        id: {type: string}
        sequence: {type: integer}
        type: {type: string}
        key: {type: string}
        late: {type: boolean}
        meaning: {$ref: "#/components/schemas/Meaning"}
        parent_call_sid: {type: string, description: Present for the end of a call that another call dialled or transferred.}
        deliveries: {type: array, items: {$ref: "#/components/schemas/Delivery"}}
    Delivery:
      type: object
      required: [destination, state, received_at, requests, retries_left]
      properties:
        destination: {type: string}
        state: {type: string, enum: [pending, sending, retry_wait, unknown, dead, delivered, discarded]}
        received_at: {$ref: "#/components/schemas/Time"}
        finished_at: {$ref: "#/components/schemas/Time"}
        blocked: {type: boolean, description: True while the delivery waits for an earlier effect of the same call.}
        requests: {type: integer}
        retries_left: {type: integer}
        next_attempt: {$ref: "#/components/schemas/Time"}
        may_have_arrived: {type: boolean}
        remote_id: {type: string}
        dead_letter: {type: string}
        attempts: {$ref: "#/components/schemas/Attempts"}
        unlisted_requests: {type: integer, description: The requests after the first that `attempts` lacks.}
        key: {type: string, description: "The id by which the destination can recognise each request as a repeat, which is the effect's id."}
        batched: {type: boolean, description: "True if the destination takes batches, and so finds `key` in a request's body."}
        carried_out: {type: string, description: How often the destination has acted on an effect's requests., enum: [never, at_most_once, once, possibly_twice]}
        basis:
          type: string
          description: What `carried_out` rests on, if the destination's answers alone don't show it.
          enum: [same_key, found_by_lookup, ruled_out_by_lookup, confirmed, approved_in_doubt, resent, key_not_kept, unlisted]
    Attempts:
      type: array
      description: The first attempt and the last nine.
      items:
        type: object
        required: [time, result]
        properties:
          attempt_id: {type: string, description: Present only for an operation.}
          time: {$ref: "#/components/schemas/Time"}
          lookup: {type: boolean}
          result:
            type: string
            description: >-
              `accepted`: the destination has the effect. `declined`: nothing was done, and a retry may succeed. `doubtful`: it may have been done.
              `rejected`: nothing was done, and a retry would fail too. `absent`: a lookup found that the destination does not have the effect.
            enum: [accepted, declined, doubtful, rejected, absent]
          status: {type: integer}
          problem: {type: string}
    DeadLetter:
      type: object
      required: [id, round, reason, detail, subject, time, status, opened]
      properties:
        id: {type: string}
        erased: {type: boolean, description: "Its personal data has been erased."}
        round: {type: integer}
        reason: {$ref: "#/components/schemas/Reason"}
        detail: {type: string}
        subject: {type: string}
        time: {$ref: "#/components/schemas/Time"}
        scope: {type: string}
        type: {type: string}
        source: {type: string}
        idempotency_key: {type: string}
        via: {$ref: "#/components/schemas/Via"}
        conflict:
          type: object
          properties:
            effect_id: {type: string}
            first: {$ref: "#/components/schemas/Meaning"}
            second: {$ref: "#/components/schemas/Meaning"}
        scopes:
          type: object
          description: Only for a scope conflict. `first` is the scope in which the call is known, and `second` is the scope of the new event.
          required: [first, second]
          properties:
            first: {$ref: "#/components/schemas/ScopeOrigin"}
            second: {$ref: "#/components/schemas/ScopeOrigin"}
        destination: {type: string}
        effect_id: {type: string}
        operation_id: {type: string}
        requests: {type: integer}
        attempts: {$ref: "#/components/schemas/Attempts"}
        status: {$ref: "#/components/schemas/LetterStatus"}
        opened: {$ref: "#/components/schemas/Time"}
        closed: {$ref: "#/components/schemas/Time"}
        history:
          type: array
          items:
            type: object
            required: [time, round, action]
            properties:
              time: {$ref: "#/components/schemas/Time"}
              round: {type: integer}
              action: {type: string, enum: [request, request_confirm, request_discard, approve, confirm, discard, reopen, resolve]}
              seen: {type: string, description: The version for which the person took the action.}
              who: {type: string}
              why: {type: string}
        now: {$ref: "#/components/schemas/Standing"}
        record: {type: object, additionalProperties: true, description: "The Kafka record, with its partition and offset."}
        effect: {type: object, additionalProperties: true}
        answer: {type: string, description: The start of the destination's last answer.}
    Standing:
      type: object
      description: What stands now for an unclosed dead letter, and what approving it would change.
      required: [version]
      properties:
        version: {type: string, description: "It changes whenever something changes on which a decision rests. Send it back as `seen`."}
        changed: {type: boolean, description: "What stands has changed since the dead letter was filed, so an approval could undo a correction or bill twice."}
        stands: {type: string, description: "For a person. It is absent if nothing can be said in advance, as for an undecodable record."}
        approving: {type: string, description: "For a person, such as `duration_seconds 80 → 70, a credit of 10 s`."}
        values: {$ref: "#/components/schemas/Meaning"}
        values_if_approved: {$ref: "#/components/schemas/Meaning"}
        seconds_if_approved: {type: integer, description: What an approval adds to the call's bill. It is negative for a credit.}
        requests:
          type: array
          description: The requests that were made for this version, on which another operator can act.
          items:
            type: object
            required: [to, who]
            properties:
              to: {$ref: "#/components/schemas/RequestedAction"}
              who: {type: string}
              yours: {type: boolean, description: "True if you count as the person who made the request. Only `GET /v1/dead` and `GET /v1/dead/{id}` set it."}
    Ruling:
      type: object
      required: [id, result]
      properties:
        id: {type: string}
        round: {type: integer}
        result:
          type: string
          description: "`unchanged` means that this round already had the same decision. `unanswered` means that it may or may not have been carried out, so send it again with the same round."
          enum: [done, unchanged, refused, forbidden, not_found, unanswered]
        status: {$ref: "#/components/schemas/LetterStatus"}
        detail: {type: string}
    Me:
      type: object
      required: [name, role, installation, second_approver]
      properties:
        name: {type: string, description: "The name under which the user's actions are recorded. With single sign-on it is `NAME (sso:SUBJECT)`, or `sso:SUBJECT` if the issuer gave no usable name."}
        role: {type: string, enum: [viewer, operator]}
        installation: {type: string}
        second_approver: {type: boolean}
        second_approver_for_all: {type: boolean}
    SignInOptions:
      type: object
      properties:
        console_url: {type: string, description: The address at which single sign-on works. It is missing if single sign-on is off.}
    SignInStart:
      type: object
      required: [url, pending]
      properties:
        url: {type: string, description: The issuer's page for signing in.}
        pending: {type: string, description: "The secrets of this sign-in. Keep them, and never put them in a URL."}
    Session:
      type: object
      required: [token, expires]
      properties:
        token: {type: string, description: A bearer token that every process accepts.}
        expires: {type: string, format: date-time}
    Pulse:
      type: object
      required: [step_seconds, points, processes]
      properties:
        step_seconds: {type: integer}
        points:
          type: array
          items:
            type: object
            description: >-
              One step, which ends at `time`. `lag` (by role), `waiting` (deliveries by destination) and `dead_letters` (unclosed) are the values at that time.
              The other fields count what happened during the step.
            required: [time, verdicts, delivered, gateway_requests, gateway_failures, lag, waiting, dead_letters]
            properties:
              time: {$ref: "#/components/schemas/Time"}
              verdicts: {$ref: "#/components/schemas/Counts"}
              delivered: {$ref: "#/components/schemas/Counts"}
              gateway_requests: {type: integer}
              gateway_failures: {type: integer, description: The gateways' answers with a 5xx status.}
              gateway_p99_seconds: {type: number, description: The upper bound of the histogram bucket in which the 99th percentile falls.}
              lag: {$ref: "#/components/schemas/Counts"}
              waiting: {$ref: "#/components/schemas/Counts"}
              dead_letters: {type: integer}
        processes:
          type: array
          items:
            type: object
            required: [address]
            properties:
              address: {type: string}
              roles: {type: array, items: {type: string}}
              version: {type: string}
              problems: {type: array, items: {type: string}}
              sources: {type: object, additionalProperties: {type: string}, description: "For a gateway or a processor, a digest of each source's settings."}
    Labels: {type: object, additionalProperties: {type: string}}
    Late:
      type: object
      description: The part of the figures that came after the month of its call had ended. It can be negative, and is left out if there is none.
      required: [calls, billable_seconds, billable_minutes, corrections]
      properties:
        calls: {type: integer}
        billable_seconds: {type: integer}
        billable_minutes: {type: integer}
        corrections: {type: integer}
    Gaps:
      type: array
      description: The times whose effects the outbox had deleted before they were counted, as far as they may affect the period.
      items:
        type: object
        required: [to]
        properties: {from: {$ref: "#/components/schemas/Time"}, to: {$ref: "#/components/schemas/Time"}}
    Usage:
      type: object
      required: [time_zone, from, to, total, may_change, rows]
      properties:
        time_zone: {type: string}
        from: {type: string, format: date}
        to: {type: string, format: date}
        total:
          type: object
          required: [calls, billable_seconds, billable_minutes, corrections]
          properties:
            calls: {type: integer}
            billable_seconds: {type: integer}
            billable_minutes: {type: integer}
            corrections: {type: integer}
            late: {$ref: "#/components/schemas/Late"}
        may_change:
          type: object
          required: [period_not_over, open_calls, timed_out_calls, dead_letters]
          properties:
            period_not_over: {type: boolean}
            open_calls: {type: integer}
            timed_out_calls: {type: integer}
            dead_letters: {type: integer, description: The unclosed dead letters whose approval could change the period's usage.}
            unhandled_events: {type: integer, description: "The processor's lag, for all tenants and times. It is left out if it is not known."}
            unreconciled:
              type: array
              description: The days on which a source's calls are not known to agree with its provider's list.
              items:
                type: object
                required: [source, days]
                properties: {source: {type: string}, days: {type: array, items: {type: string, format: date}}}
        whole_since: {type: string, format: date-time, description: "Every effect that was published since then is counted. It is left out if no effect is missing."}
        gaps: {$ref: "#/components/schemas/Gaps"}
        notes: {type: array, description: "Sentences that say what is late, what may still change, and what the figures lack.", items: {type: string}}
        rows:
          type: array
          items:
            type: object
            required: [calls, billable_seconds, billable_minutes, corrections]
            properties:
              tenant: {type: string}
              provider: {type: string}
              account: {type: string}
              labels: {$ref: "#/components/schemas/Labels"}
              day: {type: string, format: date}
              calls: {type: integer}
              billable_seconds: {type: integer}
              billable_minutes: {type: integer}
              corrections: {type: integer}
              late: {$ref: "#/components/schemas/Late"}
    CallsPage:
      type: object
      description: It has one of `calls`, `open_calls` and `conversations`. Its times are in `time_zone`.
      required: [time_zone]
      properties:
        time_zone: {type: string}
        since: {$ref: "#/components/schemas/Time"}
        until: {$ref: "#/components/schemas/Time"}
        whole_since: {type: string, format: date-time, description: "Every effect that was published since then is counted. It is left out if no effect is missing."}
        gaps: {$ref: "#/components/schemas/Gaps"}
        notes: {type: array, description: Sentences that say what the list lacks., items: {type: string}}
        next: {type: string}
        calls: {type: array, items: {$ref: "#/components/schemas/LineItem"}}
        open_calls: {type: array, items: {$ref: "#/components/schemas/OpenCall"}}
        conversations: {type: array, items: {$ref: "#/components/schemas/Conversation"}}
    LineItem:
      type: object
      description: A call that has ended. Its figures are what it adds to the usage under the same filters.
      required: [call_sid, tenant, provider, account, environment, ended_at, calls, billable_seconds, billable_minutes, corrections]
      properties:
        call_sid: {type: string}
        tenant: {type: string}
        provider: {type: string}
        account: {type: string}
        environment: {type: string}
        labels: {$ref: "#/components/schemas/Labels"}
        parent_call_sid: {type: string}
        root_call_sid: {type: string}
        ended_at: {$ref: "#/components/schemas/Time"}
        direction: {type: string}
        outcome: {type: string}
        duration_seconds: {type: number}
        calls: {type: integer}
        billable_seconds: {type: integer}
        billable_minutes: {type: integer}
        corrections: {type: integer}
        late: {$ref: "#/components/schemas/Late"}
        note: {type: string, description: "What has happened to a call that was corrected or came late, in words."}
        revisions:
          type: array
          description: The end and each correction. It is left out if the call was never corrected.
          items:
            type: object
            required: [kind]
            properties:
              kind: {type: string, enum: [ended, corrected, moved_away, uncounted]}
              published_at: {$ref: "#/components/schemas/Time"}
              outcome: {type: string}
              duration_seconds: {type: number}
    OpenCall:
      type: object
      required: [call_sid, tenant, provider, account, environment, state]
      properties:
        call_sid: {type: string}
        tenant: {type: string}
        provider: {type: string}
        account: {type: string}
        environment: {type: string}
        labels: {$ref: "#/components/schemas/Labels"}
        parent_call_sid: {type: string}
        root_call_sid: {type: string}
        state: {type: string, enum: [open, end_held, timed_out]}
        last_event_at: {$ref: "#/components/schemas/Time"}
        timed_out_at: {$ref: "#/components/schemas/Time"}
    Conversation:
      type: object
      required: [conversation, tenant, environment, call_sids, first_ended_at, last_ended_at, calls, billable_seconds, billable_minutes, corrections]
      properties:
        conversation: {type: string, description: "The id of the first call, which need not be among `call_sids`."}
        tenant: {type: string}
        environment: {type: string}
        call_sids: {type: array, description: "The calls that ended in the period, in the order of their ends.", items: {type: string}}
        first_ended_at: {$ref: "#/components/schemas/Time"}
        last_ended_at: {$ref: "#/components/schemas/Time"}
        calls: {type: integer}
        billable_seconds: {type: integer}
        billable_minutes: {type: integer}
        corrections: {type: integer}
        late: {$ref: "#/components/schemas/Late"}
    Report:
      type: object
      required: [by, rows, totals, total]
      properties:
        by: {type: string}
        unavailable: {$ref: "#/components/schemas/Unavailable"}
        rows: {type: array, items: {$ref: "#/components/schemas/ReportRow"}}
        totals: {type: array, description: "The sum of each period's rows, with neither `source` nor `destination`.", items: {$ref: "#/components/schemas/ReportRow"}}
        total: {$ref: "#/components/schemas/ReportCounts"}
    ReportRow:
      type: object
      required: [start, partial, events, duplicates, duplicate_rate, conflicts, dead_letters, week_before]
      properties:
        start: {type: string, format: date}
        partial: {type: boolean, description: "True for the current period, which is not over yet."}
        source: {type: string}
        destination: {type: string, description: Set instead of `source` in a destination's row. Such a row counts only dead letters.}
        events: {type: integer}
        duplicates: {type: integer}
        duplicate_rate: {type: number}
        conflicts: {type: integer}
        dead_letters: {$ref: "#/components/schemas/Counts"}
        rises: {type: array, description: "A sentence for each count that has risen, which names the likely causes.", items: {type: string}}
        week_before: {$ref: "#/components/schemas/ReportCounts"}
    ReportCounts:
      type: object
      description: "As `total`, the sum of all the rows. As `week_before`, the counts of the same weekdays one week earlier."
      properties:
        events: {type: integer}
        duplicates: {type: integer}
        duplicate_rate: {type: number}
        conflicts: {type: integer}
        dead_letters: {$ref: "#/components/schemas/Counts"}
