export const WORKGROUP_SIZE = 256;

/** Storage buffers by their WGSL name, each with the WGSL type of its elements. */
export type Bindings = Readonly<Record<string, readonly [elementType: string, buffer: GPUBuffer]>>;

/** One run of a WGSL kernel. All that is not a value of `integers`, `floats` or a buffer selects the pipeline. */
export interface Dispatch {
  readonly inputs?: Bindings;
  readonly outputs: Bindings;
  /** Available to `body` as variables, and to `declarations` as members of `parameters`. */
  readonly integers?: Readonly<Record<string, number>>;
  readonly floats?: Readonly<Record<string, number>>;
  /** Module-scope WGSL. */
  readonly declarations?: string;
  /** WGSL statements that run once for each `index` below `threadCount`. */
  readonly body: string;
  readonly threadCount: number;
  /** Limits `threadCount` by a row count that only the device knows: the first word of `countBuffer`. */
  readonly activeRows?: { readonly countBuffer: GPUBuffer; readonly threadsPerRow: number };
  /** Whether `body` uses barriers. It then runs in one workgroup, and `threadCount` must be `WORKGROUP_SIZE`. */
  readonly isCooperative?: boolean;
}

export function createShaderSource(dispatch: Dispatch): string {
  const { inputs = {}, outputs, integers = {}, floats = {}, declarations = "", body, activeRows } = dispatch;
  const members = [
    ...["threadCount", "threadsPerRow", ...Object.keys(integers)].map((name) => [name, "u32"]),
    ...Object.keys(floats).map((name) => [name, "f32"]),
  ];
  const bindings = [
    ...Object.entries(inputs).map(([name, [type]]) => [name, type, "read"]),
    ...Object.entries(outputs).map(([name, [type]]) => [name, type, "read_write"]),
    ...(activeRows ? [["activeRowCount", "u32", "read"]] : []),
  ];
  const endIndex = activeRows
    ? "min(parameters.threadCount, activeRowCount[0] * parameters.threadsPerRow)"
    : "parameters.threadCount";
  const loop = `for (var index = id.x; index < ${endIndex}; index += groupCounts.x * ${WORKGROUP_SIZE}) { run(index); }`;
  // The phony assignments keep unused bindings in the automatic layout.
  return `struct Parameters { ${members.map(([name, type]) => `${name}: ${type}`).join(", ")} }
@group(0) @binding(0) var<uniform> parameters: Parameters;
${bindings.map(([name, type, access], index) => `@group(0) @binding(${index + 1}) var<storage, ${access}> ${name}: array<${type}>;`).join("\n")}
${declarations}
fn run(index: u32) {
  ${members.map(([name]) => `let ${name} = parameters.${name};`).join(" ")}
  ${body}
}
@compute @workgroup_size(${WORKGROUP_SIZE})
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groupCounts: vec3u) {
  ${bindings.map(([name]) => `_ = &${name};`).join(" ")}
  ${dispatch.isCooperative ? "run(id.x);" : loop}
}`;
}
