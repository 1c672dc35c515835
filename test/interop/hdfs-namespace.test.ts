import { sharedHdfs } from "../../harness/peers/shared-hdfs.ts";
import { namespaceSuite } from "../hdfs/namespace-suite.ts";

namespaceSuite(sharedHdfs);
