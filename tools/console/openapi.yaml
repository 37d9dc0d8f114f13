openapi: 3.1.0
info:
  title: regionfs console
  version: "1"
  description: |
    Search the registry, read tables, and watch the cluster and its jobs.

    Every call sees what the caller's Unix user could see on the mount. `x-role` is the least role that a route
    takes: anyone, reader, steward or admin. A list has `items`, and `next`, which is the URL of the next page or
    null. An argument or a member of a body that a route does not take is an error.

    A `ref` is a percent-encoded path or ID, ready to be put into a URL, since a key need not be UTF-8.
    `{path}` and `{record}` may hold slashes, as they are or as %2F.
servers:
  - url: /
security:
  - token: []
  - session: []

paths:
  /:
    get:
      operationId: page
      summary: The pages
      x-role: anyone
      security: []
      responses:
        "200": {description: HTML, content: {text/html: {}}}
        default: {$ref: "#/components/responses/Error"}
  /assets/{name}:
    get:
      operationId: asset
      summary: A script, style sheet or picture of the pages
      x-role: anyone
      security: []
      parameters: [{$ref: "#/components/parameters/name"}]
      responses:
        "200": {description: The file, content: {text/css: {}, text/javascript: {}, image/svg+xml: {}}}
        default: {$ref: "#/components/responses/Error"}
  /healthz:
    get:
      operationId: health
      summary: Whether the mount answers and every region has its copies; else 503
      x-role: anyone
      security: []
      responses:
        "200":
          description: All is well
          content: {application/json: {schema: {required: [healthy], properties: {healthy: {const: true}}}}}
        default: {$ref: "#/components/responses/Error"}
  /metrics:
    get:
      operationId: metrics
      summary: Metrics for Prometheus
      x-role: anyone
      security: []
      responses:
        "200": {description: Prometheus's text format, content: {text/plain: {}}}
        default: {$ref: "#/components/responses/Error"}
  /data.json:
    get:
      operationId: harvest
      summary: The whole registry as a DCAT-US catalog
      description: It takes a login, unless the console was started with --publish-as.
      x-role: anyone
      security: [{token: []}, {session: []}, {}]
      responses:
        "200":
          description: The catalog
          content:
            application/json:
              schema:
                required: [conformsTo, dataset]
                properties: {dataset: {type: array, items: {required: [identifier, quality]}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1:
    get:
      operationId: index
      summary: The routes that this server has
      x-role: anyone
      security: []
      responses:
        "200":
          description: The routes
          content:
            application/json:
              schema:
                required: [version, openapi, routes]
                properties: {routes: {type: array, items: {required: [name, method, path, role, arguments]}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/openapi.yaml:
    get:
      operationId: openapi
      summary: This file
      x-role: anyone
      security: []
      responses:
        "200": {description: YAML, content: {text/yaml: {}}}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/session:
    get:
      operationId: session
      summary: Who the caller is
      x-role: anyone
      security: [{token: []}, {session: []}, {}]
      responses:
        "200": {$ref: "#/components/responses/Session"}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: log_in
      summary: Log in, and get a cookie; 429 after too many wrong passwords
      x-role: anyone
      security: []
      requestBody:
        required: true
        content:
          application/json:
            schema: {required: [name, password], properties: {name: {type: string}, password: {type: string}}}
      responses:
        "200": {$ref: "#/components/responses/Session"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: log_out
      summary: End the session
      x-role: reader
      responses:
        "200": {$ref: "#/components/responses/Session"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/password:
    put:
      operationId: change_password
      summary: Change one's own password, which ends all sessions and begins a new one
      x-role: reader
      requestBody:
        required: true
        content:
          application/json:
            schema: {required: [old, new], properties: {old: {type: string}, new: {type: string, minLength: 10}}}
      responses:
        "200": {$ref: "#/components/responses/Session"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/tokens:
    post:
      operationId: add_token
      summary: Make a token for oneself; it takes a session
      x-role: reader
      security: [{session: []}]
      requestBody:
        content: {application/json: {schema: {properties: {label: {type: string}}}}}
      responses:
        "200":
          description: The token, which cannot be shown again
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Token", required: [token], properties: {token: {type: string}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/tokens/{id}:
    delete:
      operationId: revoke_token
      summary: Revoke a token of one's own
      x-role: reader
      parameters: [{$ref: "#/components/parameters/id"}]
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/search:
    get:
      operationId: search
      summary: Records, best first; 20 a page by default
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/q"
        - $ref: "#/components/parameters/category"
        - $ref: "#/components/parameters/publisher"
        - name: weights
          in: query
          description: Weights to rank by, in place of the saved ones. A standard that is left out counts 0.
          schema: {type: string}
          example: completeness:2,currentness:1
        - $ref: "#/components/parameters/offset"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: A page of results
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/Page"}, {$ref: "#/components/schemas/Count"}]
                required: [weights]
                properties:
                  weights: {$ref: "#/components/schemas/ByStandard"}
                  items: {type: array, items: {$ref: "#/components/schemas/Result"}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/facets:
    get:
      operationId: facets
      summary: The 12 commonest categories and publishers of a search's best 2,000 records
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/q"
        - $ref: "#/components/parameters/category"
        - $ref: "#/components/parameters/publisher"
      responses:
        "200":
          description: Each, with the number of records that it would leave as a filter
          content:
            application/json:
              schema:
                required: [category, publisher]
                additionalProperties:
                  type: array
                  items: {$ref: "#/components/schemas/Count", required: [name], properties: {name: {type: string}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/records/{record}:
    get:
      operationId: record
      summary: One record; 404 also if the caller may not read it
      x-role: reader
      parameters: [{name: record, in: path, required: true, description: A result's ref, schema: {type: string}}]
      responses:
        "200": {description: The record, content: {application/json: {schema: {$ref: "#/components/schemas/Record"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/weights:
    get:
      operationId: weights
      summary: The weights in force
      x-role: reader
      responses:
        "200": {$ref: "#/components/responses/Weights"}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: save_weights
      summary: Replace registry/weights/default, which starts a re-rank
      x-role: steward
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ByStandard"}}}
      responses:
        "200": {$ref: "#/components/responses/Weights"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/problems:
    get:
      operationId: problems
      summary: The registry's files that are not valid
      x-role: steward
      parameters: [{$ref: "#/components/parameters/offset"}, {$ref: "#/components/parameters/limit"}]
      responses:
        "200":
          description: A page of problems
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties:
                  items:
                    items:
                      required: [path, line, cause]
                      properties: {path: {type: string}, line: {type: integer}, cause: {type: string}}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/tables:
    get:
      operationId: tables
      summary: The tables that the caller may list
      x-role: reader
      parameters: [{$ref: "#/components/parameters/offset"}, {$ref: "#/components/parameters/limit"}]
      responses:
        "200":
          description: A page of tables
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {items: {items: {$ref: "#/components/schemas/Table"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/directories/{path}:
    get:
      operationId: list
      summary: A table's columns, or what is directly inside a column or directory
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/path"
        - {name: after, in: query, description: Only names after this one, schema: {type: string}}
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {$ref: "#/components/responses/Rows"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/rows/{table}/{column}:
    get:
      operationId: range
      summary: The rows of a key range, at any depth
      x-role: reader
      parameters:
        - {name: table, in: path, required: true, schema: {type: string}}
        - {name: column, in: path, required: true, schema: {type: string}}
        - {name: start, in: query, description: The first key; open if empty, schema: {type: string}}
        - {name: stop, in: query, description: The first key left out; open if empty, schema: {type: string}}
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {$ref: "#/components/responses/Rows"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/files/{path}:
    get:
      operationId: download
      summary: A row's bytes. If it changes meanwhile, the connection is cut.
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/path"
        - {name: Range, in: header, description: One range of bytes, schema: {type: string}, example: bytes=0-347}
        - {name: If-Range, in: header, description: The ETag of an earlier reply, schema: {type: string}}
      responses:
        "200": {description: The whole row, content: {application/octet-stream: {}}}
        "206": {description: The range, content: {application/octet-stream: {}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/previews/{path}:
    get:
      operationId: preview
      summary: A row's attributes, with the first 64 KiB of a text or the shape of a NIfTI image
      x-role: reader
      parameters: [{$ref: "#/components/parameters/path"}]
      responses:
        "200":
          description: The preview
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Row"
                required: [kind]
                properties:
                  kind: {enum: [text, image, none]}
                  text: {type: string}
                  is_whole: {type: boolean}
                  sizes: {type: array, items: {type: integer}}
                  spacing: {type: array, items: {type: number}}
                  cause: {type: string, description: Why there is none}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/slices/{path}:
    get:
      operationId: slice
      summary: The middle slice of a NIfTI image's first volume
      x-role: reader
      parameters: [{$ref: "#/components/parameters/path"}]
      responses:
        "200": {description: A grey picture with a pixel for each voxel, content: {image/png: {}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/sql:
    post:
      operationId: sql
      summary: Run one SELECT; 422 past 10 seconds, 256 MiB of memory or 32 MiB of result
      description: Each page runs the query again. CSV is the whole result, made safe for a spreadsheet.
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/offset"
        - $ref: "#/components/parameters/limit"
        - {name: format, in: query, schema: {enum: [json, csv], default: json}}
      requestBody:
        required: true
        content: {application/json: {schema: {required: [sql], properties: {sql: {type: string}}}}}
      responses:
        "200":
          description: The result
          content:
            text/csv: {}
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                required: [columns]
                properties:
                  columns: {type: array, items: {type: string}}
                  items: {items: {type: array, items: {type: [string, number, "null"]}}}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/cluster:
    get:
      operationId: cluster
      summary: Health, nodes and moves. An embedded store has one node.
      x-role: reader
      responses:
        "200": {description: The cluster, content: {application/json: {schema: {$ref: "#/components/schemas/Cluster"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/regions:
    get:
      operationId: regions
      summary: The regions of the tables that the caller may list, by table and key
      x-role: reader
      parameters: [{$ref: "#/components/parameters/offset"}, {$ref: "#/components/parameters/limit"}]
      responses:
        "200":
          description: A page of regions
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {items: {items: {$ref: "#/components/schemas/Region"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/balance:
    post:
      operationId: balance
      summary: Order the moves of one balancing pass, without waiting for them; 409 on an embedded store
      x-role: admin
      requestBody:
        content: {application/json: {schema: {properties: {dry_run: {type: boolean}}}}}
      responses:
        "200":
          description: The moves
          content:
            application/json:
              schema:
                required: [moves, bytes]
                properties: {moves: {type: array, items: {required: [table, start, kind, from, to, bytes]}}}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/jobs:
    get:
      operationId: jobs
      summary: The jobs of the caller's Unix user, or all for an operator, newest first
      x-role: reader
      parameters: [{$ref: "#/components/parameters/offset"}, {$ref: "#/components/parameters/limit"}]
      responses:
        "200":
          description: A page of jobs
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {items: {items: {$ref: "#/components/schemas/Job"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/jobs/{id}:
    get:
      operationId: job
      summary: One job
      x-role: reader
      parameters: [{$ref: "#/components/parameters/id"}]
      responses:
        "200": {description: The job, content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/jobs/{id}/logs/{task}:
    get:
      operationId: job_log
      summary: The last 256 KiB that a task has printed
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/id"
        - {name: task, in: path, required: true, schema: {type: integer, minimum: 1}}
      responses:
        "200":
          description: The logs
          content: {application/json: {schema: {required: [stdout, stderr], additionalProperties: {type: string}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/jobs/{id}/cancel:
    post:
      operationId: cancel_job
      summary: Ask a job to stop; 409 if it has ended
      x-role: steward
      parameters: [{$ref: "#/components/parameters/id"}]
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/flows/{path}:
    get:
      operationId: flow
      summary: The steps of a flow file that is a row. Nothing is run.
      x-role: reader
      parameters: [{$ref: "#/components/parameters/path"}]
      responses:
        "200":
          description: As regionfs flow show --json
          content:
            application/json:
              schema:
                required: [name, steps]
                properties: {steps: {type: array, items: {required: [name, kind, action, after, stage]}}}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/users:
    get:
      operationId: users
      summary: The console's users
      x-role: admin
      parameters: [{$ref: "#/components/parameters/offset"}, {$ref: "#/components/parameters/limit"}]
      responses:
        "200":
          description: A page of users
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {items: {items: {$ref: "#/components/schemas/User"}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: add_user
      summary: Add a user. The caller's Unix user must be root, or have mounted the store.
      x-role: admin
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/UserSettings", required: [name], properties: {name: {type: string}}}
      responses:
        "200": {$ref: "#/components/responses/User"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/users/{name}:
    patch:
      operationId: change_user
      summary: Change a user. The caller's Unix user must be root, or have mounted the store.
      x-role: admin
      parameters: [{$ref: "#/components/parameters/name"}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/UserSettings"}}}
      responses:
        "200": {$ref: "#/components/responses/User"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: remove_user
      summary: Remove another user, with all sessions and tokens
      x-role: admin
      parameters: [{$ref: "#/components/parameters/name"}]
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/users/{name}/tokens/{id}:
    delete:
      operationId: revoke_user_token
      summary: Revoke any user's token
      x-role: admin
      parameters: [{$ref: "#/components/parameters/name"}, {$ref: "#/components/parameters/id"}]
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/audit:
    get:
      operationId: audit
      summary: The audit log, newest first
      x-role: admin
      parameters:
        - {name: before, in: query, description: From the URL in next, schema: {type: string}}
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: A page of events
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {items: {items: {required: [time, user, from, action, detail, status]}}}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: From regionfs user token}
    session:
      type: apiKey
      in: cookie
      name: regionfs_7480
      description: Its name ends in the console's port. All but GET also need the csrf_token, in X-CSRF-Token.

  parameters:
    id: {name: id, in: path, required: true, schema: {type: string}}
    name: {name: name, in: path, required: true, schema: {type: string}}
    path:
      name: path
      in: path
      required: true
      description: TABLE/COLUMN/KEY. Symbolic links are followed, but not out of the mount.
      schema: {type: string}
    q:
      name: q
      in: query
      description: As for regionfs search, but paging takes the place of limit:N. An empty one matches all.
      schema: {type: string}
    category: {name: category, in: query, description: A whole name, schema: {type: string}}
    publisher: {name: publisher, in: query, description: A phrase in the publisher's name, schema: {type: string}}
    offset: {name: offset, in: query, schema: {type: integer, minimum: 0, maximum: 1000000, default: 0}}
    limit: {name: limit, in: query, description: 100 by default, schema: {type: integer, minimum: 1, maximum: 1000}}

  responses:
    Error:
      description: A failure
      content:
        application/json:
          schema: {required: [status, cause], properties: {status: {type: integer}, cause: {type: string, minLength: 1}}}
    Done: {description: Done, content: {application/json: {schema: {type: object}}}}
    User: {description: The user, content: {application/json: {schema: {$ref: "#/components/schemas/User"}}}}
    Weights: {description: The weights, content: {application/json: {schema: {$ref: "#/components/schemas/ByStandard"}}}}
    Session:
      description: The caller, or null for a stranger
      content:
        application/json:
          schema:
            required: [user, csrf_token]
            properties:
              user: {anyOf: [{type: "null"}, {$ref: "#/components/schemas/User"}]}
              csrf_token: {type: [string, "null"]}
    Rows:
      description: A page of rows
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Page", properties: {items: {items: {$ref: "#/components/schemas/Row"}}}}

  schemas:
    Page:
      type: object
      required: [items, next]
      properties: {items: {type: array}, next: {type: [string, "null"]}, total: {type: integer}}
    Count:
      required: [total, total_is_exact]
      properties:
        total: {type: integer}
        total_is_exact: {type: boolean, description: "False if counting stopped, at 10,000 or the page's end"}
    Texts: {type: array, items: {type: string}}
    ByStandard:
      type: object
      propertyNames: {enum: [completeness, validity, consistency, currentness, accessibility, credibility, reusability]}
      additionalProperties: {type: number, minimum: 0}
    Scored:
      required: [id, title, publisher, date, score, quality]
      properties:
        id: {type: string}
        title: {type: string}
        publisher: {type: string}
        date: {type: [string, "null"]}
        score: {type: number}
        quality: {$ref: "#/components/schemas/ByStandard"}
    Result:
      $ref: "#/components/schemas/Scored"
      required: [rank, ref, summary]
      properties: {rank: {type: integer}, ref: {type: string}, summary: {type: string}}
    Record:
      $ref: "#/components/schemas/Scored"
      required: [format, description, authors, contact, access, categories, keywords, weights, advice, links, data, source]
      properties:
        format: {enum: [dcat, ckan, bids]}
        description: {type: string}
        contact: {type: string}
        access: {type: string}
        authors: {$ref: "#/components/schemas/Texts"}
        categories: {$ref: "#/components/schemas/Texts"}
        keywords: {$ref: "#/components/schemas/Texts"}
        weights: {$ref: "#/components/schemas/ByStandard"}
        advice: {type: object, description: What would raise each score below 1, additionalProperties: {type: string}}
        data: {type: [string, "null"], description: The ref of the dataset's directory in this store}
        source: {type: object, description: The record as it is stored}
        links:
          type: array
          items:
            required: [kind, text, url, format]
            properties:
              kind: {enum: [download, access, page, doi, documentation, licence, reference]}
              url: {type: [string, "null"], pattern: "^[Hh][Tt][Tt][Pp][Ss]?://"}
    Table:
      required: [name, ref, columns, rows, bytes, regions]
      properties:
        name: {type: string}
        ref: {type: string}
        columns: {type: array, items: {required: [name]}}
        rows: {type: integer}
        bytes: {type: integer}
        regions: {type: integer}
    Row:
      required: [name, path, ref, type, bytes, modified]
      properties:
        name: {type: string}
        path: {type: string}
        ref: {type: string}
        type: {enum: [file, directory, link, special]}
        bytes: {type: integer}
        modified: {type: [string, "null"]}
    Region:
      description: The registry's keys and rows are null, but for operators.
      required: [table, number, start, stop, rows, bytes, nodes]
      properties:
        table: {type: string}
        number: {type: integer, description: "Its place in the table, from 1"}
        start: {type: [string, "null"]}
        stop: {type: [string, "null"]}
        rows: {type: [integer, "null"]}
        bytes: {type: integer}
        nodes: {$ref: "#/components/schemas/Texts", description: The primary first}
    Cluster:
      required: [is_cluster, healthy, problems, warnings, copies, regions, usable_bytes, free_bytes, nodes, moves]
      properties:
        is_cluster: {type: boolean}
        healthy: {type: boolean}
        problems: {$ref: "#/components/schemas/Texts"}
        warnings: {$ref: "#/components/schemas/Texts"}
        moves: {type: array, description: "The first 1,000", items: {required: [table, number, from, to]}}
        nodes:
          type: array
          items:
            description: As regionfs nodes --json
            required: [name, up, draining, regions, bytes, share, target, primary_share, primary_target, hardware]
            properties:
              hardware: {type: [object, "null"], required: [cpu_model, cpu_threads, memory_bytes, disks, network]}
    Job:
      description: As regionfs job show --json
      required: [id, user, state]
      properties: {id: {type: integer}, state: {enum: [running, done, failed, cancelled, interrupted]}}
    Token:
      required: [id, label, created]
      properties: {id: {type: string}, label: {type: string}, created: {type: string}}
    UserSettings:
      properties:
        role: {enum: [reader, steward, admin]}
        unix_user: {type: string}
        password: {type: string, minLength: 10, writeOnly: true}
    User:
      $ref: "#/components/schemas/UserSettings"
      required: [name, role, unix_user, has_password, tokens]
      properties:
        name: {type: string}
        has_password: {type: boolean}
        tokens: {type: array, items: {$ref: "#/components/schemas/Token"}}
