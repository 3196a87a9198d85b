import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

const TESTS = ["**/*.test.ts", "**/*.fixtures.ts", "test/**"];
const USE_THE_CLOCK = "Only the injected clock reads time and sets timers.";

export default defineConfig(
  { ignores: ["dist/", "**/generated/", ".cache/"] },
  js.configs.recommended,
  { files: ["bin/*.cjs"], languageOptions: { globals: { console: "readonly", process: "readonly" } } },
  { files: TESTS, extends: [typescript.configs.recommended] },
  {
    files: ["**/*.{ts,tsx}"],
    ignores: TESTS,
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      eqeqeq: "error",
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "@typescript-eslint/no-non-null-assertion": "error",
      "@typescript-eslint/switch-exhaustiveness-check": [
        "error",
        { considerDefaultExhaustiveForUnions: true },
      ],
    },
  },
  {
    files: ["**/*.{ts,tsx}"],
    rules: {
      "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true, argsIgnorePattern: "^_" }],
    },
  },
  {
    files: ["**/*.tsx"],
    languageOptions: { parserOptions: { projectService: false, project: "tsconfig.browser.json" } },
  },
  {
    files: ["cli/**", "packages/**", "sdk/**", "services/**"],
    ignores: [...TESTS, "packages/base/system-clock.ts"],
    rules: {
      "no-restricted-globals": [
        "error",
        ...["setTimeout", "setInterval", "performance"].map((name) => ({ name, message: USE_THE_CLOCK })),
      ],
      "no-restricted-imports": ["error", { name: "node:timers/promises", message: USE_THE_CLOCK }],
      "no-restricted-syntax": [
        "error",
        { selector: "NewExpression[callee.name='Date'][arguments.length=0]", message: USE_THE_CLOCK },
        { selector: "MemberExpression[object.name='Date'][property.name='now']", message: USE_THE_CLOCK },
        {
          selector: "MemberExpression[object.name='AbortSignal'][property.name='timeout']",
          message: USE_THE_CLOCK,
        },
      ],
    },
  },
);
