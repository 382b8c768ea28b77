// A bad file is an error that names the file, the place and the cause.
//
// DEFINE: %{refused} = not %import -c 2>&1 | FileCheck %s -DFILE=%t.files/kernel___ --check-prefixes=CHECK
// RUN: %export
// CHECK: error: lory: [[FILE]]{{.*}}.jscop.edited:

// RUN: %edit JSON && %{refused},JSON
// JSON-EDIT: "statements": [ => "statements": [,
// JSON-SAME: expected value at line 1 column

// RUN: %edit NO_KEY && %{refused},NO_KEY
// NO_KEY-EDIT: , "name": "Stmt0" =>
// NO_KEY-SAME: missing field `name` at line 1 column

// RUN: %edit ODD_KEY && %{refused},ODD_KEY
// ODD_KEY-EDIT: "schedule" => "shedule"
// ODD_KEY-SAME: unknown field `shedule`

// RUN: %edit VERSION && %{refused},VERSION
// VERSION-EDIT: "lory_format": 1 => "lory_format": 7
// VERSION-SAME: lory_format is 7

// RUN: %edit CONTEXT_SYNTAX && %{refused},CONTEXT_SYNTAX
// CONTEXT_SYNTAX-EDIT: "context": "[n] -> { => "context": "[n] -> {{{
// CONTEXT_SYNTAX-SAME: context: '{{.*}}' is not a set in isl's syntax

// RUN: %edit CONTEXT_SPACE && %{refused},CONTEXT_SPACE
// CONTEXT_SPACE-EDIT: "context": "{{[^"]*}}" => "context": "{ [i] }"
// CONTEXT_SPACE-SAME: context: it must be a set of parameters

// RUN: %edit CONTEXT_PARAMETER && %{refused},CONTEXT_PARAMETER
// CONTEXT_PARAMETER-EDIT: "context": "{{[^"]*}}" => "context": "[m] -> { : m > 0 }"
// CONTEXT_PARAMETER-SAME: context: unknown parameter 'm'; the region has [n]

// RUN: %edit CONTEXT_EMPTY && %{refused},CONTEXT_EMPTY
// CONTEXT_EMPTY-EDIT: "context": "{{[^"]*}}" => "context": "[n] -> { : n < 0 }"
// CONTEXT_EMPTY-SAME: context: it never holds

// RUN: %edit STATEMENT && %{refused},STATEMENT
// STATEMENT-EDIT: Stmt0 => Other
// STATEMENT-SAME: statements[0]: unknown statement 'Other'; the region has Stmt0

// RUN: %edit NO_STATEMENT && %{refused},NO_STATEMENT
// NO_STATEMENT-EDIT: "statements": {{.*}} => "statements": []}
// NO_STATEMENT-SAME: statements: the region has 1, and Stmt0 is missing

// RUN: %edit DOMAIN && %{refused},DOMAIN
// DOMAIN-EDIT: 0 <= i1 < n => 1 <= i1 < n
// DOMAIN-SAME: statements[0].domain: it cannot change from

// RUN: %edit SCHEDULE_SYNTAX && %{refused},SCHEDULE_SYNTAX
// SCHEDULE_SYNTAX-EDIT: [0, i0, 0, i1, 0] => [0, i0 * i1]
// SCHEDULE_SYNTAX-SAME: statements[0].schedule: '{{.*}}' is not a relation in isl's syntax

// RUN: %edit SCHEDULE_DEPTH && %{refused},SCHEDULE_DEPTH
// SCHEDULE_DEPTH-EDIT: Stmt0[i0, i1] -> [0, => Stmt0[i0, i1, i2] -> [0,
// SCHEDULE_DEPTH-SAME: statements[0].schedule: Stmt0 has 2 dimensions, not 3

// RUN: %edit SCHEDULE_PART && %{refused},SCHEDULE_PART
// SCHEDULE_PART-EDIT: [0, i0, 0, i1, 0] => [i0, i1] : i0 > 0
// SCHEDULE_PART-SAME: statements[0].schedule: it has no time for Stmt0[0, 

// RUN: %edit SCHEDULE_TWICE && %{refused},SCHEDULE_TWICE
// SCHEDULE_TWICE-EDIT: [0, i0, 0, i1, 0] => [i0, t] : i1 <= t <= i1 + 1
// SCHEDULE_TWICE-SAME: statements[0].schedule: it gives an instance more than one value

// RUN: %edit SCHEDULE_HUGE && %{refused},SCHEDULE_HUGE
// SCHEDULE_HUGE-EDIT: [0, i0, 0, i1, 0] => [4000000000000i0, i1]
// SCHEDULE_HUGE-SAME: statements[0].schedule: it has a coefficient of 2^20

// RUN: %edit TOO_FEW && %{refused},TOO_FEW
// TOO_FEW-EDIT: {"kind": "read", "relation": "{{[^"]*}}"}, =>
// TOO_FEW-SAME: statements[0].accesses: Stmt0 has 2 accesses, not 1

// RUN: %edit KIND && %{refused},KIND
// KIND-EDIT: "read" => "write"
// KIND-SAME: statements[0].accesses[0].kind: it is a read, not a write

// RUN: %edit NO_ARRAY && %{refused},NO_ARRAY
// NO_ARRAY-EDIT: MemRef_from[i1, i0] => Nowhere[i0]
// NO_ARRAY-SAME: statements[0].accesses[0].relation: unknown array 'Nowhere'

// RUN: %edit RANK && %{refused},RANK
// RANK-EDIT: MemRef_from[i1, i0] => MemRef_from[i0]
// RANK-SAME: statements[0].accesses[0].relation: MemRef_from has 2 dimensions, not 1

// RUN: %edit PARTIAL_READ && %{refused},PARTIAL_READ
// PARTIAL_READ-EDIT: MemRef_from[i1, i0] => MemRef_from[i1, i0] : i0 > 0
// PARTIAL_READ-SAME: statements[0].accesses[0].relation: a read cannot be partial

// RUN: %edit OLD_TYPE && %{refused},OLD_TYPE
// OLD_TYPE-EDIT: "double" => "float"
// OLD_TYPE-SAME: arrays[0]: MemRef_{{.*}} has the type double, not float

// RUN: %edit OLD_SIZES && %{refused},OLD_SIZES
// OLD_SIZES-EDIT: ["*", "n"] => ["*", "7"]
// OLD_SIZES-SAME: arrays[0]: MemRef_{{.*}} has the sizes [*, n], not [*, 7]

// RUN: %edit TYPE && %{refused},TYPE
// TYPE-ARRAY: {"name": "New", "sizes": ["8"], "type": "i32"}
// TYPE-EDIT: MemRef_to[i1, i0] => New[0]
// TYPE-SAME: statements[0].accesses[1].relation: New has the type i32, and the access double

// RUN: %edit NO_TYPE && %{refused},NO_TYPE
// NO_TYPE-ARRAY: {"name": "New", "sizes": ["8"], "type": "real"}
// NO_TYPE-SAME: arrays[2].type: unknown type 'real'

// RUN: %edit SIZE && %{refused},SIZE
// SIZE-ARRAY: {"name": "New", "sizes": ["8", "-1"], "type": "i32"}
// SIZE-SAME: arrays[2].sizes[1]: the size -1 is not a positive whole number

// RUN: %edit OUTSIDE && %{refused},OUTSIDE
// OUTSIDE-ARRAY: {"name": "New", "sizes": ["8"], "type": "double"}
// OUTSIDE-EDIT: MemRef_to[i1, i0] => New[i0]
// OUTSIDE-SAME: statements[0].accesses[1].relation: the access is outside New at Stmt0[

// RUN: %edit STACK && %{refused},STACK
// STACK-ARRAY: {"name": "New", "sizes": ["32769"], "type": "double"}
// STACK-SAME: arrays[2]: the arrays on the stack take more than its limit of 262144 bytes

// RUN: %edit STACK_SIZE && %{refused},STACK_SIZE
// STACK_SIZE-ARRAY: {"name": "New", "sizes": ["n"], "type": "double"}
// STACK_SIZE-SAME: arrays[2]: an array on the stack needs constant sizes

// RUN: %edit ALLOCATION && %{refused},ALLOCATION
// ALLOCATION-ARRAY: {"name": "New", "sizes": ["8"], "type": "double", "allocation": "static"}
// ALLOCATION-SAME: unknown variant `static`, expected `stack` or `heap`

// RUN: truncate --size=5M %t.files/*.edited && %{refused},LARGE
// LARGE-SAME: the file is larger than the limit of 4194304 bytes
// RUN: truncate --size=0 %t.files/*.edited && %{refused},BLANK
// BLANK-SAME: EOF while parsing

// RUN: not %forced %clang -O2 -c %s -o %t -mllvm -lory-export -mllvm -lory-import-jscop-dir=%t.absent 2>&1 \
// RUN:   | FileCheck %s --check-prefix=FOLDER
// FOLDER: error: lory: cannot write {{.*}}.absent/kernel___{{.*}}: No such file or directory
void kernel(long n, double to[n][n], double from[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      to[j][i] = from[j][i] * 3;
}
