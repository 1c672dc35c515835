/// <reference types="node" preserve="true" />
/** `howdah/ipc/protobuf-es`: the one module that needs `@bufbuild/protobuf`, which its user installs. */
import {
  create,
  type DescMessage,
  type DescService,
  fromBinary,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from "@bufbuild/protobuf";
import { HowdahError } from "../base/errors.ts";
import { javaClassOf } from "./java-classes.ts";
import type { Codec } from "./service.ts";

type CodecOf<Message extends DescMessage> = Codec<MessageShape<Message>, MessageInitShape<Message>>;

type MethodsOf<Service extends DescService> = {
  [Name in keyof Service["method"]]: {
    request: CodecOf<Service["method"][Name]["input"]>;
    response: CodecOf<Service["method"][Name]["output"]>;
  };
};

function codecOf<Message extends DescMessage>(schema: Message): CodecOf<Message> {
  return {
    encode: (value) => toBinary(schema, create(schema, value)),
    decode: (bytes) => fromBinary(schema, bytes),
  };
}

/** The `methods` for `defineService`, from a service that `protoc-gen-es` generated. */
export function methodsOf<Service extends DescService>(service: Service): MethodsOf<Service> {
  const methods = service.methods.map(({ name, localName, input, output, methodKind }) => {
    if (methodKind !== "unary") {
      const message = `${service.typeName}.${name} is a streaming method, and Hadoop IPC has none. Leave it out of the service.`;
      throw new HowdahError("ERR_UNSUPPORTED", message);
    }
    const javaClasses = { request: javaClassOf(input), response: javaClassOf(output) };
    return [localName, { name, request: codecOf(input), response: codecOf(output), javaClasses }];
  });
  return Object.fromEntries(methods);
}
