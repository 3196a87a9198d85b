/** What a component can be asked through the supervisor, by topic. Questions and answers travel as JSON. */
export interface Questions {
  /** Every component: its Prometheus page. */
  metrics: { question: null; answer: string };
}

export type Topic = keyof Questions;
export type QuestionOf<T extends Topic> = Questions[T]["question"];
export type AnswerOf<T extends Topic> = Questions[T]["answer"];
