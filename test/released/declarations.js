// Reads the library's TypeScript declarations as a list of facts, so that two releases can be compared.
import ts from 'typescript';

/** Compiles a user's program, in which 'gracekeeper' is the module `entry`. */
export function compile(entry, program) {
  const options = {
    strict: true,
    skipLibCheck: true,
    target: ts.ScriptTarget.ES2023,
    module: ts.ModuleKind.NodeNext,
    types: ['node'],
    paths: { gracekeeper: [entry] },
  };
  const compiled = ts.createProgram([entry, program], options);
  const errors = compiled.getSemanticDiagnostics(compiled.getSourceFile(program));
  return {
    errors: errors.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n')),
    signatures: (names) => signatures(compiled, entry, names),
  };
}

/**
 * One line for each parameter, result, field and member of a union, such as `Finding.rule: string`. A type that is
 * itself among the exports is given by that name, and any other is spelt out, so a private name may change.
 */
function signatures(compiled, entry, names) {
  const checker = compiled.getTypeChecker();
  const exported = checker
    .getExportsOfModule(checker.getSymbolAtLocation(compiled.getSourceFile(entry)))
    .filter(({ name }) => names?.includes(name) ?? true)
    .map((alias) => {
      const symbol = alias.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(alias) : alias;
      const isType = Boolean(symbol.flags & ts.SymbolFlags.Type);
      const type = isType ? checker.getDeclaredTypeOfSymbol(symbol) : checker.getTypeOfSymbol(symbol);
      return { name: alias.name, isType, type };
    });
  const publicNames = new Map(exported.filter(({ isType }) => isType).map(({ type, name }) => [type, name]));
  const isForeign = (type) => /\/node_modules\//.test(type.symbol?.declarations?.[0]?.getSourceFile().fileName);

  /** In a later release a parameter may ask for less, as long as it accepts the exported type that it was. */
  const accepted = (path, parameter) =>
    [...publicNames]
      .filter(([type]) => checker.isTypeAssignableTo(type, checker.getTypeOfSymbol(parameter)))
      .map(([, name]) => `${path}: ${name}`);

  function lines(path, type, parents) {
    const inside = (suffix, inner) => lines(`${path}${suffix}`, inner, [...parents, type]);
    if (parents.length > 0 && publicNames.has(type)) return [`${path}: ${publicNames.get(type)}`];
    if (parents.includes(type)) return [];
    if (type.isUnion()) return type.types.flatMap((member) => inside('', member));
    if (checker.isArrayLikeType(type) && type.getNumberIndexType()) return inside('[]', type.getNumberIndexType());
    if (!(type.flags & ts.TypeFlags.StructuredType)) return [`${path}: ${checker.typeToString(type)}`];
    if (isForeign(type) && (type.target ?? type).isClassOrInterface()) return [`${path}: ${type.symbol.name}`];
    return [
      ...type.getCallSignatures().flatMap((call) => [
        `${path}: needs ${call.minArgumentCount} arguments`,
        ...call.parameters
          .flatMap((parameter, index) => inside(`(${index})`, checker.getTypeOfSymbol(parameter)))
          // Source and declarations differ on whether an optional parameter's type includes undefined.
          .filter((line) => !/\(\d\): undefined$/.test(line)),
        ...(names ? call.parameters.flatMap((parameter, index) => accepted(`${path}(${index})`, parameter)) : []),
        ...inside('()', call.getReturnType()),
      ]),
      ...type.getProperties().flatMap((field) => inside(`.${field.name}`, checker.getTypeOfSymbol(field))),
      ...(type.getStringIndexType() ? inside('[string]', type.getStringIndexType()) : []),
    ];
  }
  return Object.fromEntries(exported.map(({ name, type }) => [name, [...new Set(lines(name, type, []))].sort()]));
}
